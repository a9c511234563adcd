#include "launcher/coordinator/coordinator.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/units.h"
#include "launcher/front/front_end.h"
#include "launcher/coordinator/attempt.h"
#include "launcher/coordinator/barrier.h"
#include "launcher/coordinator/detach.h"
#include "launcher/coordinator/outage.h"
#include "launcher/coordinator/planning.h"
#include "launcher/coordinator/report.h"
#include "launcher/coordinator/status.h"
#include "launcher/coordinator/traffic_summary.h"
#include "launcher/site/site.h"
#include "launcher/site/stdin_feed.h"
#include "launcher/staging/downloads.h"

static const double PROGRESS_SECONDS = 0.4, DETACH_POLL_SECONDS = 0.02;
/* --detach gives a job this long to stop needing this host; a cancel, to reach every site. */
static const double SETTLE_SECONDS = 2, CANCEL_SECONDS = 4;

static const char REPORT_KEY[] = "report";

struct coordinator {
    struct run run;
    struct control *control;
    struct task *progress;
    double detach_by; /* 0 until the job can be detached */
    bool stdin_is_sent, stdin_is_noted, outage_is_told, is_leaving;
    struct failure outage; /* set if we stopped waiting for a job that may be running */
    struct error outage_text;
};

static void pass_barrier(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    const struct job_state *state = run->state;

    /* A job that was cancelled while it had no coordinator must not start. */
    if (run->is_catching_up && !state->release && barrier_is_complete(run))
        control_check_record(coordinator->control);
    if (!state->release && !state->fatal && !state->collected && barrier_is_complete(run))
        (run->job->dry_run ? barrier_finish_dry_run : barrier_release)(run);
    if (state->release && !coordinator->stdin_is_sent) {
        run_tell_front(run, FRONT_RELEASED, 0, "");
        barrier_send_stdin(run);
    }
    coordinator->stdin_is_sent = state->release;
}

/* So that a later coordinator knows that it may end the job's stdin. */
static void note_stdin(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    uint64_t size;

    if (coordinator->stdin_is_noted || run->is_resumed
        || !stdin_feed_is_delivered(run->stdin_feed, &size))
        return;
    run_remember(run, MESSAGE(private_stdin, size));
    coordinator->stdin_is_noted = true;
}

static void consider_detaching(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;

    if (!detach_is_possible(run))
        return;
    if (!coordinator->detach_by || detach_is_staging(run))
        coordinator->detach_by = time_monotonic() + SETTLE_SECONDS;
    if (detach_find_need(run) && time_monotonic() < coordinator->detach_by)
        return;
    status_publish(run, NULL);
    detach_now(run, coordinator->control);
}

/* A job that has ended is not caught up with until its result is published. */
static void catch_up(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    bool troubled = false;

    for (unsigned i = 0; i < run->plan.site_count; i++) {
        if (!site_has_answered(run->sites[i]))
            return;
        troubled |= site_trouble(run->sites[i]) != NULL;
    }
    run->is_catching_up = false;
    control_check_record(coordinator->control);
    if (troubled || (!run->state->fatal && !job_state_is_over(run->state))) {
        status_publish(run, NULL);
        job_record_catch_up(run->record);
    }
}

/* Returns whether all have finished. */
static bool review_sites(struct run *run)
{
    bool finished = true;

    for (size_t i = 0; i < run->plan.site_count; i++) {
        site_review(run->sites[i]);
        finished = finished && site_has_finished(run->sites[i]);
    }
    return finished;
}

/* Leave the job to a later coordinator. */
static void put_off(struct coordinator *coordinator, const char *why)
{
    error_format(&coordinator->outage_text, "%s", why);
    coordinator->outage = (struct failure){
        .reason = REASON_NETWORK, .code = EXIT_GRIDRUN, .message = coordinator->outage_text.text};
    event_base_loopbreak(coordinator->run.loop);
}

/* The user is waiting, and can ask again, so a site gets only a moment: its last manager may just
 * be leaving. */
static void advance_completion(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    const char *trouble = NULL;

    for (size_t i = 0; !trouble && i < run->plan.site_count; i++)
        if (site_seconds_unreached(run->sites[i]) > 1)
            trouble = site_trouble(run->sites[i]);
    if (trouble)
        put_off(coordinator, trouble);
    else if (review_sites(run)
             && (!json_get_flag(run->earlier, "lacks_files") || downloads_advance(run)))
        event_base_loopbreak(run->loop);
}

/* A failed job does not wait for silent sites. But with a valid proxy, these would answer. */
static bool lacks_only_proxy(const struct run *run)
{
    for (size_t i = 0; run->sign_on_failure.text[0] && i < run->plan.site_count; i++)
        if (site_kept_output(run->sites[i]) && !run->routes[i].contact.ssh)
            return true;
    return false;
}

static void advance(void *context)
{
    struct coordinator *coordinator = context;
    struct run *run = &coordinator->run;

    if (coordinator->is_leaving)
        return;
    run_check_claim(run);
    if (run->is_completing) {
        advance_completion(coordinator);
        return;
    }
    pass_barrier(coordinator);
    note_stdin(coordinator);
    bool finished = review_sites(run);
    if (finished && lacks_only_proxy(run)) {
        put_off(coordinator, run->sign_on_failure.text);
        return;
    }
    if (finished && downloads_advance(run)) {
        event_base_loopbreak(run->loop);
        return;
    }
    if (run->is_catching_up)
        catch_up(coordinator);
    consider_detaching(coordinator);
}

static void publish(void *context)
{
    status_publish(context, NULL);
}

static void trace_event(struct run *run, unsigned site, const json_t *event)
{
    struct event_waiting waiting;

    if (MESSAGE_IS(event_ready, event))
        run_trace(run, "site %s is ready", job_state_site_name(run->state, site));
    if (MESSAGE_IS(event_done, event))
        run_trace(run, "site %s is done", job_state_site_name(run->state, site));
    if (!EVENT_READ(event_waiting, event, &waiting))
        return;
    const char *id = waiting.scheduler_id, *reason = waiting.waiting_for;
    run_trace(run, "site %s: scheduler job %s %s%s", site_name(run->sites[site]), id ? id : "?",
              reason ? "is waiting for " : "has its nodes", reason ? reason : "");
    CLEAR(event_waiting, &waiting);
}

static void heard(void *context, unsigned origin, const char *data, size_t size)
{
    struct coordinator *coordinator = context;
    struct run *run = &coordinator->run;
    json_t *event = json_loadb(data, size, 0, NULL);

    job_state_fold(run->state, origin, event);
    if (origin < run->plan.site_count)
        trace_event(run, origin, event);
    if (!MESSAGE_IS(event_fence, event))
        run_note_change(run);
    json_decref(event);
}

/* By now the name may be another job's. */
static bool report_is_ours(const struct run *run)
{
    struct error ignored;

    if (json_object_get(json_object_get(run->earlier, "to_retry"), REPORT_KEY))
        return true;
    json_t *report = json_read_file(run->options->report_path, &ignored);
    bool is_ours = json_equal(json_object_get(report, "job"), json_object_get(run->earlier, "job"));
    json_decref(report);
    return is_ours;
}

static void write_report(struct run *run, const struct failure *ending)
{
    struct error err;

    if (!run->options->report_path || (run->is_completing && !report_is_ours(run)))
        return;
    run_clear_missing(run, REPORT_KEY);
    if (report_write(run->report, run, ending, run->options->report_path, &err) < 0)
        run_report_missing(run, REPORT_KEY, err.text);
}

static void leave_cancel_pending(struct coordinator *coordinator, const struct site *site)
{
    struct run *run = &coordinator->run;

    if (site_refuses_login(site))
        run_say(run, "site %s refuses the ssh login; mend that, and run \"gridcancel %s\" again",
                site_name(site), run->plan.id);
    else
        run_say(run, "site %s cannot be reached; its part will be cancelled as soon as it can",
                site_name(site));
    write_report(run, &run->state->first);
    control_dismiss_front(coordinator->control, FRONT_EXIT, (uint32_t)run->state->first.code,
                          run->state->first.message);
}

static void stop_waiting(struct coordinator *coordinator, const struct site *site)
{
    struct run *run = &coordinator->run;
    struct error why;

    error_format(
        &why,
        "site %s has been out of reach for %s, and the job may still run there; take it up "
        "with \"gridattach %s\", or end it with gridcancel",
        site_name(site), duration_format(site_seconds_unreached(site)).text, run->plan.id);
    put_off(coordinator, why.text);
}

static void watch_for_outage(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    const struct site *site;

    if ((site = outage_find(run, outage_patience(run))))
        stop_waiting(coordinator, site);
    else if (run->front && run_is_cancelled(run) && (site = outage_find(run, CANCEL_SECONDS)))
        leave_cancel_pending(coordinator, site);
    site = outage_find(run, run->plan.lease + CANCEL_SECONDS);
    if (site && !coordinator->outage_is_told && !coordinator->outage.message)
        run_say(run,
                "no site can be reached; the job goes on without this host, which keeps trying");
    coordinator->outage_is_told = site;
}

static void tick(void *context)
{
    struct coordinator *coordinator = context;
    struct run *run = &coordinator->run;

    status_tick(run);
    for (size_t i = 0; i < run->plan.site_count; i++)
        site_tick(run->sites[i]);
    if (run->state->release && !coordinator->is_leaving)
        watch_for_outage(coordinator);
    run_wake(run);
}

static void link_changed(void *context, unsigned peer)
{
    site_review_link(((struct coordinator *)context)->run.sites[peer]);
}

static const struct overlay_handlers overlay_handlers = {heard, tick, link_changed};

/* Also the clock for --detach, which waits for links that no event announces. */
static void show_progress(void *context)
{
    struct coordinator *coordinator = context;
    struct run *run = &coordinator->run;

    if (!run->state->release && !run->state->fatal)
        barrier_show_progress(run);
    if (run->front && (!run->state->release || run->options->detach))
        task_after(coordinator->progress,
                   run->options->detach ? DETACH_POLL_SECONDS : PROGRESS_SECONDS);
    run_wake(run);
}

/* Returns with the job's state final, or with an outage. */
static void see_through(struct coordinator *coordinator, bool has_sites)
{
    struct run *run = &coordinator->run;

    coordinator->detach_by = 0;
    coordinator->stdin_is_noted = false;
    if (!has_sites)
        return;
    task_after(coordinator->progress,
               run->options->detach ? DETACH_POLL_SECONDS : PROGRESS_SECONDS);
    run_wake(run);
    event_base_dispatch(run->loop);
    task_cancel(coordinator->progress);
}

/* Only once all is stored here may the sites forget that nobody has it. */
static void record_result(struct coordinator *coordinator, const struct failure *ending)
{
    struct run *run = &coordinator->run;

    status_publish(run, coordinator->outage.message ? NULL : ending);
    if (run->overlay && !coordinator->outage.message && !run->state->collected)
        run_emit(run, MESSAGE(event_collected, .keep = json_object_size(run->missing) > 0));
}

/* A site that was first heard through another takes our events only once we have answered its
 * greeting. Nobody waits for a coordinator that has recovered a job, so it can stay for that. */
static void await_greetings(struct coordinator *coordinator)
{
    static const struct timeval grace = {.tv_usec = 300000};
    struct run *run = &coordinator->run;

    if (!run->is_resumed || !run->state->collected || run->plan.site_count == 1)
        return;
    coordinator->is_leaving = true;
    status_end(run);
    event_base_loopexit(run->loop, &grace);
    event_base_dispatch(run->loop);
}

/* Only while no rank can have run. */
static bool turn_to_alternative(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    const struct failure *failure = &run->state->first;

    for (unsigned site = 0; site < run->plan.site_count; site++)
        if (plan_site_starts_early(&run->plan, site) && run->state->sites[site].ready)
            return false;
    if (!failure->message || run->state->release || run->user_cancelled
        || !planning_take_alternatives(run, failure->member))
        return false;
    run_say(run, "%s; trying the next alternative", failure->message);
    record_result(coordinator, failure);
    return true;
}

/* Takes the reference. */
static void say_each(struct run *run, json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        run_say(run, "%s", json_string_value(json_array_get(lines, i)));
    json_decref(lines);
}

/* A job's success is gridrun's too, unless its files are not home, its own stdout or stderr is
 * incomplete, or no record can bring what is missing. */
static int choose_status(const struct run *run, const struct failure *ending)
{
    bool falls_short = downloads_are_missing(run->downloads) || run->front_lacks_output
                       || (json_object_size(run->missing) && !run_can_be_completed(run));

    return !ending->code && falls_short ? EXIT_GRIDRUN : ending->code;
}

static void conclude(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    const struct failure *ending =
        coordinator->outage.message ? &coordinator->outage : &run->state->first;

    /* Whoever learns from the record that the job has ended must find its report. */
    if (run->front || !coordinator->outage.message)
        write_report(run, ending);
    record_result(coordinator, ending);
    if (detach_is_possible(run))
        detach_now(run, coordinator->control);
    char *message = xstrdup(ending->message ? ending->message : "");
    int status = choose_status(run, ending);
    if (!run->options->quiet)
        say_each(run, run_list_notes(run));
    say_each(run, status_list_missing(run, true));
    if (run->options->verbose)
        traffic_summary_say(run);
    run_trace(run, "the job has ended with status %d", status);
    await_greetings(coordinator);
    attempt_clear(run);
    control_dismiss_front(coordinator->control, FRONT_EXIT, (uint32_t)status, message);
    free(message);
}

/* The job keeps its result, unless files that it lacked turn out to be gone or in conflict. */
static void conclude_completion(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    struct failure ending = status_recall_ending(run);

    if (coordinator->outage.message) {
        status_publish_trouble(run, coordinator->outage.message);
        return;
    }
    for (unsigned i = 0; i < run->plan.site_count; i++)
        if (run->state->sites[i].lost && !ending.message)
            run_report_loss(
                run, "site",
                "a site no longer has the job, so any output that waited there is lost");
    if (!ending.message && json_get_flag(run->earlier, "lacks_files"))
        ending = run->state->first;
    write_report(run, &ending);
    record_result(coordinator, &ending);
    await_greetings(coordinator);
}

static void open_coordinator(struct coordinator *coordinator, int front, int input)
{
    struct run *run = &coordinator->run;

    process_raise_fd_limit();
    run->began = time_monotonic();
    run->journal = -1;
    run->loop = loop_create();
    run->advancer = task_create(run->loop, advance, coordinator);
    run->stdin_feed = stdin_feed_create(run->loop, input, run->advancer);
    run->publisher = task_create(run->loop, publish, run);
    coordinator->control = control_create(run, front);
    coordinator->progress = task_create(run->loop, show_progress, coordinator);
}

static void close_coordinator(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;

    control_destroy(coordinator->control);
    task_destroy(coordinator->progress);
    task_destroy(run->publisher);
    task_destroy(run->advancer);
    stdin_feed_destroy(run->stdin_feed);
    event_base_dispatch(run->loop); /* until the front end and the sites have our last words */
    event_base_free(run->loop);
}

void coordinator_run(const struct options *options, struct job *job, int front, int input)
{
    struct coordinator coordinator = {.run = {.options = options, .job = job}};
    struct run *run = &coordinator.run;

    open_coordinator(&coordinator, front, input);
    for (;; attempt_clear(run)) {
        see_through(&coordinator, attempt_begin(run, &overlay_handlers, &coordinator));
        if (!turn_to_alternative(&coordinator))
            break;
    }
    conclude(&coordinator);
    close_coordinator(&coordinator);
}

void coordinator_resume(struct job_record *record, const struct saved_job *saved)
{
    struct coordinator coordinator = {
        .run = {.options = &saved->options, .job = saved->job, .record = record}};
    struct run *run = &coordinator.run;

    open_coordinator(&coordinator, -1, -1);
    bool has_sites = attempt_resume(run, saved, &overlay_handlers, &coordinator);
    see_through(&coordinator, has_sites);
    if (!run->is_completing && (has_sites || run->state->fatal)) {
        conclude(&coordinator);
    } else {
        if (has_sites)
            conclude_completion(&coordinator);
        attempt_clear(run);
    }
    close_coordinator(&coordinator);
}
