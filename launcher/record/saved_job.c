#include "launcher/record/saved_job.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "rsl/request.h"

#include <openssl/x509v3.h>
#include <unistd.h>

static json_t *absolute_path(const char *path)
{
    char *here = path ? getcwd(NULL, 0) : NULL,
         *absolute = path ? path_join(here ? here : "", path) : NULL;
    json_t *json = json_bytes(absolute);

    free(absolute);
    free(here);
    return json;
}

/* RSL is the one form of a job that is sure to stay readable. */
static json_t *job_as_rsl(const struct job_to_save *job)
{
    char *text = NULL;
    size_t size;
    FILE *memory = xcheck(open_memstream(&text, &size));

    request_write(job->job, job->options->local, memory);
    fclose(memory);
    json_t *json = json_bytes(text);
    free(text);
    return json;
}

struct name_text saved_job_identify(const struct credential *credential)
{
    int user = 0;

    while (user + 1 < credential_length(credential)
           && X509_get_extension_flags(credential_at(credential, user)) & EXFLAG_PROXY)
        user++;
    return name_of_subject(credential_at(credential, user));
}

int saved_job_write(const struct job_record *record, const struct job_to_save *job,
                    struct error *err)
{
    const struct options *options = job->options;
    json_t *saved = json_pack(
        "{si so so sO sb sb so so so sf sf}", "version", JOB_RECORD_VERSION, "rsl", job_as_rsl(job),
        "plan", plan_to_json(job->plan), "keys", job->keys, "detach", options->detach,
        "label_output", options->label_output, "output", absolute_path(options->output_path),
        "error", absolute_path(options->error_path), "report", absolute_path(options->report_path),
        "start_timeout", options->start_timeout, "queue_timeout", options->queue_timeout);

    if (job->proxy)
        json_object_set_new(saved, "identity", json_text(saved_job_identify(job->proxy).text));
    int result = job_record_write(record, JOB_RECORD_JOB, saved, err);
    json_decref(saved);
    return result;
}

static void read_options(const json_t *json, struct saved_job *saved)
{
    saved->options = (struct options){
        .local = json_get_flag(saved->plan, "throwaway"),
        .detach = json_get_flag(json, "detach"),
        .label_output = json_get_flag(json, "label_output"),
        .output_path = saved->paths[0] = json_get_bytes(json, "output"),
        .error_path = saved->paths[1] = json_get_bytes(json, "error"),
        .report_path = saved->paths[2] = json_get_bytes(json, "report"),
        .start_timeout = json_number_value(json_object_get(json, "start_timeout")),
        .queue_timeout = json_number_value(json_object_get(json, "queue_timeout")),
    };
}

struct saved_job *saved_job_read(const struct job_record *record, struct error *err)
{
    json_t *json = job_record_read(record, JOB_RECORD_JOB, err);

    if (!json)
        return NULL;
    struct saved_job *saved = xcalloc(1, sizeof *saved);
    char *rsl = json_get_bytes(json, "rsl");
    saved->plan = json_incref(json_object_get(json, "plan"));
    saved->keys = json_incref(json_object_get(json, "keys"));
    saved->version = json_get_integer(json, "version");
    saved->identity = json_get_bytes(json, "identity");
    read_options(json, saved);
    saved->job =
        request_read(&(struct source){JOB_RECORD_JOB, rsl ? rsl : "", NULL}, "/", false, err);
    free(rsl);
    json_decref(json);
    if (saved->job) {
        request_default_directories(saved->job, saved->options.local);
        return saved;
    }
    saved_job_destroy(saved);
    return NULL;
}

void saved_job_destroy(struct saved_job *saved)
{
    if (!saved)
        return;
    for (size_t i = 0; i < COUNT_OF(saved->paths); i++)
        free(saved->paths[i]);
    free(saved->identity);
    job_destroy(saved->job);
    json_decref(saved->plan);
    json_decref(saved->keys);
    free(saved);
}
