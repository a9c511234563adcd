#include "launcher/record/saved_job.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/schema.h"
#include "rsl/request.h"

#include <openssl/x509v3.h>
#include <unistd.h>

static SCHEMA(job_json, FIELD(job_json, version), FIELD(job_json, rsl), FIELD(job_json, plan),
              FIELD(job_json, keys), FIELD(job_json, detach), FIELD(job_json, label_output),
              OPTIONAL(job_json, output), OPTIONAL(job_json, error), OPTIONAL(job_json, report),
              FIELD(job_json, start_timeout), FIELD(job_json, queue_timeout),
              OPTIONAL_TEXT(job_json, identity), OPTIONAL(job_json, command),
              OPTIONAL(job_json, folder), OPTIONAL(job_json, connect_timeout),
              OPTIONAL(job_json, earlier));

static char *absolute_path(const char *path)
{
    char *here = path ? getcwd(nullptr, 0) : nullptr;
    char *absolute = path ? path_join(here ? here : "", path) : nullptr;

    free(here);
    return absolute;
}

static char *job_as_rsl(const struct job_to_save *job)
{
    char *text = nullptr;
    size_t size;
    FILE *memory = xcheck(open_memstream(&text, &size));

    request_write(job->job, job->options->local, memory);
    fclose(memory);
    return text;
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
    struct job_json stored = {.version = JOB_RECORD_VERSION,
                              .rsl = job_as_rsl(job),
                              .plan = plan_to_json(job->plan),
                              .keys = json_incref(job->keys),
                              .detach = options->detach,
                              .label_output = options->label_output,
                              .output = absolute_path(options->output_path),
                              .error = absolute_path(options->error_path),
                              .report = absolute_path(options->report_path),
                              .connect_timeout = options->connect_timeout,
                              .start_timeout = options->start_timeout,
                              .queue_timeout = options->queue_timeout,
                              .identity = job->proxy ? xstrdup(saved_job_identify(job->proxy).text)
                                                     : nullptr,
                              .folder = getcwd(nullptr, 0)};

    strv_add_all(&stored.command, options->words);
    json_t *json = ENCODE(job_json, &stored);
    int result = job_record_write(record, JOB_RECORD_JOB, json, err);

    json_decref(json);
    CLEAR(job_json, &stored);
    return result;
}

int saved_job_advance(const struct job_record *record, const struct plan *plan, json_t *keys,
                      json_t *earlier, struct error *err)
{
    json_t *json = job_record_read(record, JOB_RECORD_JOB, err);

    if (!json)
        return -1;
    json_object_update_new(json, json_pack("{so sO sO}", "plan", plan_to_json(plan), "keys", keys,
                                           "earlier", earlier));
    int result = job_record_write(record, JOB_RECORD_JOB, json, err);
    json_decref(json);
    job_record_sync(record);
    return result;
}

static struct options recall_options(const struct job_json *stored)
{
    return (struct options){
        .local = json_get_flag(stored->plan, "throwaway"),
        .detach = stored->detach,
        .label_output = stored->label_output,
        .output_path = stored->output,
        .error_path = stored->error,
        .report_path = stored->report,
        .connect_timeout = stored->connect_timeout,
        .start_timeout = stored->start_timeout,
        .queue_timeout = stored->queue_timeout,
    };
}

struct saved_job *saved_job_read(const struct job_record *record, struct error *err)
{
    json_t *json = job_record_read(record, JOB_RECORD_JOB, err);
    struct saved_job *saved = xcalloc(1, sizeof *saved);

    if (json && DECODE(job_json, json, &saved->stored, err) < 0)
        error_prefix(err, "the job's record is damaged");
    else if (json)
        saved->job = request_read(&(struct source){JOB_RECORD_JOB, saved->stored.rsl, nullptr}, "/",
                                  false, err);
    json_decref(json);
    if (!saved->job) {
        saved_job_destroy(saved);
        return nullptr;
    }
    saved->options = recall_options(&saved->stored);
    request_default_directories(saved->job, saved->options.local);
    return saved;
}

void saved_job_destroy(struct saved_job *saved)
{
    if (!saved)
        return;
    CLEAR(job_json, &saved->stored);
    job_destroy(saved->job);
    free(saved);
}
