#include "launcher/coordinator/retry.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/coordinator/report.h"
#include "launcher/coordinator/status.h"
#include "launcher/site/stdin_feed.h"
#include "launcher/staging/checkpoints.h"
#include "launcher/staging/downloads.h"

#include <string.h>
#include <sys/param.h>

static const double LONGEST_PAUSE_SECONDS = 3600;

/* A site or node that fails before the job has ever run is more likely a mistake than a loss.
 * --queue-timeout and --start-timeout have the reason of a time limit, but not its status. */
static bool is_for_retries(const struct run *run)
{
    const struct failure *failure = &run->state->first;

    if (failure->reason == REASON_TIMEOUT)
        return failure->code == EXIT_TIME_LIMIT;
    if (failure->reason == REASON_PREEMPTED)
        return true;
    return (run->state->release || run->plan.attempt)
           && (failure->reason == REASON_NODE || failure->reason == REASON_NETWORK
               || (failure->reason == REASON_SITE && failure->vanished));
}

static const char *find_obstacle(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;

    if (run->plan.attempt == run->plan.retries)
        return "it has used all of its --retries";
    if (json_object_size(run->missing) || attempt->has_spoilt_checkpoint)
        return "some of its results could not be stored here";
    if (downloads_have_conflict(attempt->downloads))
        return "there are two versions of one of its files";
    if (run->plan.stdin_rank >= 0 && !stdin_feed_can_rewind(attempt->stdin_feed))
        return "its stdin was too long to keep, or was lost with gridrun; give the program a file "
               "instead";
    return nullptr;
}

bool retry_is_due(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    struct error message;

    if (!run->plan.retries || !run->state->first.message || !attempt->sites || !is_for_retries(run))
        return false;
    const char *obstacle = find_obstacle(attempt);
    if (!obstacle || retry_is_cancelled(attempt))
        return true;
    error_format(&message, "the job is not run again, since %s", obstacle);
    if (run->plan.attempt < run->plan.retries)
        run_report_loss(run, "retry", message.text);
    else if (!run->options->quiet)
        run_say(run, "%s", message.text);
    return false;
}

bool retry_is_cancelled(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;
    json_t *request = run->record ? job_record_read_cancel(run->record) : nullptr;
    bool is_cancelled = request || run->front->user_cancelled;

    json_decref(request);
    return is_cancelled;
}

/* A site that is still down would otherwise use up every retry within seconds. */
double retry_pause(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;
    enum failure_reason reason = run->state->first.reason;

    if (run->state->release || reason == REASON_TIMEOUT || reason == REASON_PREEMPTED)
        return 0;
    return MIN(run->plan.lease, LONGEST_PAUSE_SECONDS);
}

static bool has_checkpoints(const struct job *job)
{
    for (size_t i = 0; i < job->subjob_count; i++)
        if (job->subjobs[i].checkpoint_count)
            return true;
    return false;
}

/* Why the next attempt does not go on from where this one ended, or nullptr. */
static const char *find_setback(const struct attempt *attempt)
{
    if (!has_checkpoints(attempt->run.job) || !attempt->run.state->release)
        return nullptr;
    if (downloads_lack_checkpoint(attempt->downloads))
        return "the checkpoint could not be brought home";
    return checkpoints_find_doubt(&attempt->run);
}

/* The failure's advice is left out, since nothing is asked of the user. */
void retry_announce(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    const char *message = run->state->first.message, *setback = find_setback(attempt);
    double pause = retry_pause(attempt);

    if (run->options->quiet)
        return;
    run_say(run, "%.*s; retry %u of %u%s%s", (int)strcspn(message, ";"), message,
            run->plan.attempt + 1, run->plan.retries, pause ? ", in " : "",
            pause ? duration_format(pause).text : "");
    if (setback)
        run_say(run, "it starts from where the last attempt did, since %s", setback);
}

bool retry_awaits_proxy(struct attempt *attempt)
{
    struct sign_on fresh = {};
    struct error *failure = &attempt->sign_on.failure;

    if (attempt->sign_on.credential && !attempt->run.options->local)
        sign_on_load(&fresh, &fresh.failure);
    if (fresh.failure.text[0] && !fresh.tls)
        *failure = fresh.failure;
    sign_on_clear(&fresh);
    attempt->awaits_proxy = failure->text[0];
    if (attempt->awaits_proxy)
        error_format(failure,
                     "the next attempt waits for a proxy: %s; then \"gridstat %s\" submits it",
                     failure->text, attempt->run.plan.id);
    return attempt->awaits_proxy;
}

static json_t *summarize(const struct attempt *attempt, const json_t *report)
{
    static const char *const keys[] = {"ended", "exit_code", "reason", "error", "subjobs"};
    json_t *summary =
        json_pack("{sb so so}", "ran", attempt->run.state->release != nullptr, "setback",
                  json_text(find_setback(attempt)), "notes", status_list_notes(attempt, false));

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(summary, keys[i], json_object_get(report, keys[i]));
    return summary;
}

/* Under keys that the next attempt will not use. Its checkpoint makes up for this one's. */
static json_t *keep_losses(const struct run *run)
{
    json_t *kept = json_object(), *message;
    const char *key;

    json_object_foreach (run->lost, key, message)
        if (strcmp(key, CHECKPOINTS_KEY) != 0)
            json_object_set(kept, json_string_value(message), message);
    return kept;
}

struct handover retry_hand_over(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    json_t *report = report_describe(attempt->report, run, &run->state->first);
    struct plan next = run->plan;

    json_array_append_new(run->earlier_attempts, summarize(attempt, report));
    next.attempt++;
    /* An attempt that never ran may not have got as far as clearing the sites. */
    next.discards_checkpoint =
        run->state->release ? find_setback(attempt) != nullptr : run->plan.discards_checkpoint;
    struct handover handover = {
        plan_to_json(&next),
        json_pack("{sO sO}", "submitted", json_object_get(report, "submitted"), "started",
                  json_object_get(report, "started")),
        keep_losses(run),
    };
    json_decref(report);
    return handover;
}
