#include "launcher/run/run.h"

#include "common/util/json.h"
#include "common/util/units.h"
#include "launcher/record/job_record.h"
#include "protocol/journal.h"

#include <string.h>
#include <unistd.h>

SCHEMA(private_stdin, FIELD(private_stdin, size));

void run_emit(struct run *run, json_t *event)
{
    bool lasting = !MESSAGE_IS(event_signal, event) && !MESSAGE_IS(event_collected, event);
    char *text = job_state_stamp(run->state, event);

    /* A new coordinator replays the journal, so leave out events that must happen only once. */
    if (run->record && lasting)
        journal_append(run->journal, PLAN_LAUNCHER(&run->plan), text, strlen(text));
    overlay_broadcast(run->overlay, text, strlen(text));
    free(text);
}

void run_remember(struct run *run, json_t *event)
{
    char *text = json_print(event);

    if (run->record)
        journal_append(run->journal, RUN_ORIGIN_PRIVATE, text, strlen(text));
    free(text);
    json_decref(event);
}

void run_report_missing(struct run *run, const char *key, const char *why)
{
    if (json_object_get(run->missing, key))
        return;
    json_object_set_new(run->missing, key, json_text(why));
    if (!job_state_is_over(run->state))
        run_say(run, "%s; the job goes on, and this is tried again", why);
    run_note_change(run);
}

void run_clear_missing(struct run *run, const char *key)
{
    if (json_object_del(run->missing, key) == 0)
        run_note_change(run);
}

void run_report_loss(struct run *run, const char *key, const char *why)
{
    json_t *name = json_text(key); /* it may hold a file's name, which need not be UTF-8 */

    if (!json_object_get(run->lost, json_string_value(name))) {
        json_object_set_new(run->lost, json_string_value(name), json_text(why));
        run_note_change(run);
    }
    json_decref(name);
}

void run_check_claim(const struct run *run)
{
    if (run->record && job_record_is_taken_over(run->record))
        _exit(EXIT_GRIDRUN);
}

bool run_can_be_completed(const struct run *run)
{
    return run->record && !run->plan.throwaway;
}

void run_say(struct run *run, const char *format, ...)
{
    struct error line;

    error_format_rest(&line, format);
    front_link_send(run->front, FRONT_MESSAGE, 0, line.text);
}

void run_trace(struct run *run, const char *format, ...)
{
    struct error line;

    if (!run->options->verbose)
        return;
    error_format_rest(&line, format);
    run_say(run, "%7.1f ms: %s", (time_monotonic() - run->front->began) * 1000, line.text);
}

void run_wake(struct run *run)
{
    task_soon(run->advancer);
}

void run_note_change(struct run *run)
{
    const double delay = 0.1; /* so a short job is written only when it ends */

    if (run->record && !task_is_pending(run->publisher))
        task_after(run->publisher, delay);
    run_wake(run);
}

bool run_is_cancelled(const struct run *run)
{
    return run->state->first.message
           && (run->front->user_cancelled || run->state->first.reason == REASON_CANCELLED);
}
