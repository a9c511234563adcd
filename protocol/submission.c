#include "protocol/submission.h"

#include "common/util/hex.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/schema.h"
#include "protocol/event.h"

#include <string.h>

/* The plan and the sub-jobs have encoders of their own. */
static SCHEMA(submission, FIELD(submission, site), TEXT(submission, service),
              OPTIONAL_TEXT(submission, name), OPTIONAL(submission, workdir),
              OPTIONAL(submission, address), FIELD(submission, link_key),
              FIELD(submission, launcher_key), OPTIONAL(submission, rate),
              OPTIONAL(submission, dry_run), OPTIONAL(submission, ports),
              OPTIONAL(submission, unattended));

json_t *submission_to_json(const struct submission *header, const struct job *job)
{
    struct submission whole = *header;
    json_t *subjobs = json_array();

    whole.name = job->name;
    whole.dry_run = job->dry_run;
    for (size_t i = 0; i < job->subjob_count; i++)
        if (header->plan.subjobs[i].site == header->site)
            json_array_append_new(subjobs, subjob_to_json(&job->subjobs[i]));
    json_t *json = ENCODE(submission, &whole);
    json_object_update_new(json, json_pack("{si ss so so}", "protocol", PROTOCOL_VERSION, "version",
                                           PACKAGE_VERSION, "plan", plan_to_json(&header->plan),
                                           "subjobs", subjobs));
    return json;
}

int submission_check_version(const json_t *json, struct error *err)
{
    const char *version = json_get_string(json, "version");
    long protocol = json_get_integer(json, "protocol");

    if (protocol == PROTOCOL_VERSION)
        return 0;
    return error_set(err,
                     "it runs gridrun %s (protocol %d), and the job came from gridrun %s "
                     "(protocol %ld); upgrade the older one",
                     PACKAGE_VERSION, PROTOCOL_VERSION, version ? version : "of no stated version",
                     protocol);
}

static int check_header(const struct submission *submission, struct error *err)
{
    if (submission->site >= submission->plan.site_count)
        return error_set(err, "the submission names no site of its plan");
    if (!hex_is_valid(submission->link_key, SUBMISSION_KEY_BYTES)
        || !hex_is_valid(submission->launcher_key, SUBMISSION_KEY_BYTES))
        return error_set(err, "the submission's keys are malformed");
    return 0;
}

static int read_subjobs(const json_t *subjobs, struct submission *submission, struct error *err)
{
    const struct plan *plan = &submission->plan;
    size_t used = 0;

    submission->subjobs = xcalloc(plan->subjob_count, sizeof *submission->subjobs);
    for (size_t i = 0; i < plan->subjob_count; i++) {
        if (plan->subjobs[i].site != submission->site)
            continue;
        if (subjob_from_json(json_array_get(subjobs, used++), &submission->subjobs[i], err) < 0)
            return error_prefix(err, "sub-job %zu", i);
        if (submission->subjobs[i].count != (long)plan->subjobs[i].count)
            return error_set(err, "sub-job %zu has another count than the plan gives it", i);
    }
    if (used == 0 || used != json_array_size(subjobs))
        return error_set(err, "the submission's sub-jobs are not those of its plan");
    return 0;
}

struct submission *submission_from_json(json_t *json, struct error *err)
{
    struct submission *submission = xcalloc(1, sizeof *submission);

    if (DECODE(submission, json, submission, err) < 0
        || plan_from_json(json_object_get(json, "plan"), &submission->plan, err) < 0
        || check_header(submission, err) < 0
        || read_subjobs(json_object_get(json, "subjobs"), submission, err) < 0) {
        submission_destroy(submission);
        return nullptr;
    }
    return submission;
}

static void wipe(char *key)
{
    if (key)
        explicit_bzero(key, strlen(key));
}

void submission_destroy(struct submission *submission)
{
    if (!submission)
        return;
    for (size_t i = 0; submission->subjobs && i < submission->plan.subjob_count; i++)
        subjob_clear(&submission->subjobs[i]);
    free(submission->subjobs);
    plan_clear(&submission->plan);
    wipe(submission->link_key);
    wipe(submission->launcher_key);
    CLEAR(submission, submission);
    free(submission);
}
