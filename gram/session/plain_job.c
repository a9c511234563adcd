#include "gram/session/plain_job.h"

#include "common/util/hex.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "protocol/submission.h"
#include "rsl/contact.h"

#include <string.h>

/* How long a silent node is waited for. */
enum { LEASE_SECONDS = 300 };

bool plain_job_is(const json_t *body)
{
    return !json_object_get(body, "protocol");
}

static int check_places(const struct subjob *subjob, struct error *err)
{
    bool names_submit_host = subjob->executable.place == PLACE_SUBMIT
                             || subjob->input.place == PLACE_SUBMIT
                             || subjob->sync.place == PLACE_SUBMIT;

    for (size_t i = 0; i < subjob->input_count; i++)
        names_submit_host |= subjob->inputs[i].far.place == PLACE_SUBMIT;
    for (size_t i = 0; i < subjob->output_count; i++)
        names_submit_host |= subjob->outputs[i].far.place == PLACE_SUBMIT;
    for (size_t i = 0; i < subjob->stdout_count; i++)
        names_submit_host |= subjob->stdout_to[i].place == PLACE_SUBMIT;
    for (size_t i = 0; i < subjob->stderr_count; i++)
        names_submit_host |= subjob->stderr_to[i].place == PLACE_SUBMIT;
    if (names_submit_host)
        return error_set(err, "only gridrun can stage files of the submit host; name the site's");
    return 0;
}

static int read_subjob(json_t *given, size_t index, struct subjob *subjob, struct error *err)
{
    json_t *json = json_pack("{si sI}", "count", 1, "appnum", (json_int_t)index);
    json_t *program = json_object_get(given, "executable");
    int result = json_object_update(json, given) < 0 ? error_set(err, "it must be an object") : 0;

    if (json_is_string(program))
        json_object_set_new(json, "executable",
                            json_pack("{ss sO}", "place", "site", "path", program));
    if (result == 0 && (result = subjob_from_json(json, subjob, err)) == 0)
        result = check_places(subjob, err);
    json_decref(json);
    return result < 0 ? error_prefix(err, "sub-job %zu", index) : 0;
}

static int read_subjobs(const json_t *list, struct job *job, struct plan *plan, struct error *err)
{
    if (json_array_size(list) < 1 || json_array_size(list) > JOB_MAX_SUBJOBS)
        return error_set(err, "\"subjobs\" must list from 1 to %d sub-jobs", JOB_MAX_SUBJOBS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct subjob *subjob = ARRAY_APPEND(job->subjobs, job->subjob_count);
        if (read_subjob(json_array_get(list, i), i, subjob, err) < 0)
            return -1;
        subjob->start = START_NO_BARRIER;
        *ARRAY_APPEND(plan->subjobs, plan->subjob_count) =
            (struct plan_subjob){.count = (uint32_t)subjob->count,
                                 .start = subjob->start,
                                 .independent = subjob->independent};
    }
    return 0;
}

static json_t *write_submission(struct submission *header, const struct job *job)
{
    char link_key[2 * SUBMISSION_KEY_BYTES + 1], launcher_key[sizeof link_key];

    /* A submission needs keys. These are told to nobody, so nobody can connect with them. */
    hex_random(SUBMISSION_KEY_BYTES, link_key);
    hex_random(SUBMISSION_KEY_BYTES, launcher_key);
    plan_choose_id(&header->plan);
    *ARRAY_APPEND(header->plan.sites, header->plan.site_count) =
        (struct plan_site){.contact = xstrdup("localhost"),
                           .host = xstrdup("localhost"),
                           .port = CONTACT_DEFAULT_PORT};
    struct submission whole = *header;
    whole.link_key = link_key;
    whole.launcher_key = launcher_key;
    json_t *submission = submission_to_json(&whole, job);
    json_object_set_new(submission, "unattended", json_true());
    return submission;
}

json_t *plain_job_to_submission(json_t *body, struct error *err)
{
    struct submission header = {.plan = {.lease = LEASE_SECONDS, .stdin_rank = PLAN_NO_STDIN},
                                .service = "jobmanager"};
    struct job *job = xcalloc(1, sizeof *job);
    const char *name = nullptr;
    json_t *subjobs, *submission = nullptr;
    json_error_t why;

    if (json_unpack_ex(body, &why, 0, "{so s?s s?s s?F !}", "subjobs", &subjobs, "name", &name,
                       "service", &header.service, "timeout", &header.plan.timeout)
        < 0) {
        error_format(err,
                     "the job is malformed: %s; send \"subjobs\", and perhaps \"name\", "
                     "\"service\" and \"timeout\"",
                     why.text);
    } else if (read_subjobs(subjobs, job, &header.plan, err) == 0) {
        job->name = xstrdup(name);
        submission = write_submission(&header, job);
    }
    plan_clear(&header.plan);
    job_destroy(job);
    return submission;
}
