#include "launcher/coordinator/coordinator.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/units.h"
#include "launcher/coordinator/attempt.h"
#include "launcher/coordinator/barrier.h"
#include "launcher/coordinator/detach.h"
#include "launcher/coordinator/outage.h"
#include "launcher/coordinator/planning.h"
#include "launcher/coordinator/report.h"
#include "launcher/coordinator/retry.h"
#include "launcher/coordinator/status.h"
#include "launcher/coordinator/traffic_summary.h"
#include "launcher/site/site.h"
#include "launcher/site/stdin_feed.h"
#include "launcher/staging/downloads.h"

#include <signal.h>

static const double PROGRESS_SECONDS = 0.4, DETACH_POLL_SECONDS = 0.02;
/* How long --detach waits for the job not to need this host, and a cancel waits for the sites. */
static const double SETTLE_SECONDS = 2, CANCEL_SECONDS = 4;

static const char REPORT_KEY[] = "report";

/* What lasts from one attempt at the job to the next. */
struct coordinator {
    struct run lasting; /* the members that each attempt's run starts with */
    struct front_link front;
    struct stdin_feed *stdin_feed;
    struct control *control;
    struct task *progress;
    struct attempt *attempt;
    bool outage_is_told, is_leaving;
    struct failure outage; /* set if we stopped waiting for a job that may be running */
    struct error outage_text;
};

static void pass_barrier(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;
    const struct job_state *state = run->state;

    /* A job that was cancelled while it had no coordinator must not start. */
    if (run->is_catching_up && !state->release && barrier_is_complete(run))
        control_check_record(coordinator->control);
    if (!state->release && !state->fatal && !state->collected && barrier_is_complete(run)) {
        if (run->job->dry_run)
            barrier_finish_dry_run(attempt);
        else
            barrier_release(attempt);
    }
    if (state->release && !attempt->stdin_is_sent) {
        front_link_send(run->front, FRONT_RELEASED, 0, "");
        barrier_send_stdin(attempt);
    }
    attempt->stdin_is_sent = state->release;
}

/* Record that all of stdin was delivered, so that a later coordinator may send its end. */
static void note_stdin(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;
    uint64_t size;

    if (attempt->stdin_is_noted || run->is_resumed
        || !stdin_feed_is_delivered(attempt->stdin_feed, &size))
        return;
    run_remember(run, MESSAGE(private_stdin, size));
    attempt->stdin_is_noted = true;
}

static void consider_detaching(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;

    if (!detach_is_possible(attempt))
        return;
    if (!attempt->detach_by || detach_is_staging(attempt))
        attempt->detach_by = time_monotonic() + SETTLE_SECONDS;
    if (detach_find_need(run) && time_monotonic() < attempt->detach_by)
        return;
    status_publish(attempt, nullptr);
    detach_now(run, coordinator->control);
}

/* Stop catching up once every site has answered. If the job has ended, the record stays marked as
 * catching up until the result is published. */
static void catch_up(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;
    bool troubled = false;

    for (unsigned i = 0; i < run->plan.site_count; i++) {
        if (!site_has_answered(attempt->sites[i]))
            return;
        troubled |= site_trouble(attempt->sites[i]) != nullptr;
    }
    run->is_catching_up = false;
    control_check_record(coordinator->control);
    if (troubled || (!run->state->fatal && !job_state_is_over(run->state))) {
        status_publish(attempt, nullptr);
        job_record_catch_up(run->record);
    }
}

/* Returns whether all have finished. */
static bool review_sites(struct attempt *attempt)
{
    bool finished = true;

    for (size_t i = 0; i < attempt->run.plan.site_count; i++) {
        site_review(attempt->sites[i]);
        finished = finished && site_has_finished(attempt->sites[i]);
    }
    return finished;
}

/* Leave the job to a later coordinator. */
static void put_off(struct coordinator *coordinator, const char *why)
{
    error_format(&coordinator->outage_text, "%s", why);
    coordinator->outage = (struct failure){
        .reason = REASON_NETWORK, .code = EXIT_GRIDRUN, .message = coordinator->outage_text.text};
    event_base_loopbreak(coordinator->lasting.loop);
}

/* Fetch what an ended job lacks. The user is waiting and can ask again, so an unreachable site gets
 * only a second or two, enough for a manager that is just exiting. */
static void advance_completion(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;
    const char *trouble = nullptr;

    for (size_t i = 0; !trouble && i < run->plan.site_count; i++)
        if (site_seconds_unreached(attempt->sites[i]) > 1)
            trouble = site_trouble(attempt->sites[i]);
    if (trouble)
        put_off(coordinator, trouble);
    else if (review_sites(attempt)
             && (!json_get_flag(run->earlier, "lacks_files") || attempt_bring_outputs(attempt)))
        event_base_loopbreak(run->loop);
}

/* Whether a site was given up, with output unread, only because we have no valid proxy. */
static bool lacks_only_proxy(const struct attempt *attempt)
{
    for (size_t i = 0; attempt->sign_on.failure.text[0] && i < attempt->run.plan.site_count; i++)
        if (site_kept_output(attempt->sites[i]) && attempt->routes[i].contact.kind == SITE_AGENT)
            return true;
    return false;
}

static void advance(void *context)
{
    struct coordinator *coordinator = context;
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;

    if (coordinator->is_leaving)
        return;
    run_check_claim(run);
    if (run->is_completing) {
        advance_completion(coordinator);
        return;
    }
    pass_barrier(coordinator);
    note_stdin(coordinator);
    bool finished = review_sites(attempt);
    if (finished && lacks_only_proxy(attempt)) {
        put_off(coordinator, attempt->sign_on.failure.text);
        return;
    }
    if (finished && attempt_bring_outputs(attempt)) {
        event_base_loopbreak(run->loop);
        return;
    }
    if (run->is_catching_up)
        catch_up(coordinator);
    consider_detaching(coordinator);
}

static void trace_event(struct attempt *attempt, unsigned site, const json_t *event)
{
    struct run *run = &attempt->run;
    struct event_waiting waiting;
    struct event_relaying relaying;

    if (EVENT_READ(event_relaying, event, &relaying)) {
        traffic_summary_trace_relaying(run, site, &relaying);
        CLEAR(event_relaying, &relaying);
    }
    if (MESSAGE_IS(event_ready, event))
        run_trace(run, "site %s is ready", job_state_site_name(run->state, site));
    if (MESSAGE_IS(event_done, event))
        run_trace(run, "site %s is done", job_state_site_name(run->state, site));
    if (!EVENT_READ(event_waiting, event, &waiting))
        return;
    const char *id = waiting.scheduler_id, *reason = waiting.waiting_for;
    run_trace(run, "site %s: %s%s %s%s", site_name(attempt->sites[site]),
              id ? "scheduler job " : "it", id ? id : "",
              reason ? "is waiting for " : "has its nodes", reason ? reason : "");
    CLEAR(event_waiting, &waiting);
}

static void note_release_by_site(struct attempt *attempt, const json_t *event)
{
    struct event_release release;

    if (!EVENT_READ(event_release, event, &release))
        return;
    report_note_start(attempt->report, release.time);
    CLEAR(event_release, &release);
    front_link_send(attempt->run.front, FRONT_PROGRESS, 0, "");
}

static void heard(void *context, unsigned origin, const char *data, size_t size)
{
    struct coordinator *coordinator = context;
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;
    json_t *event = json_loadb(data, size, 0, nullptr);

    if (origin < run->plan.site_count && !run->state->release)
        note_release_by_site(attempt, event);
    job_state_fold(run->state, origin, event);
    if (origin < run->plan.site_count)
        trace_event(attempt, origin, event);
    if (!MESSAGE_IS(event_fence, event))
        run_note_change(run);
    json_decref(event);
}

/* Whether we may rewrite the --report file, which a later job may have reused. */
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

static void write_report(struct attempt *attempt, const struct failure *ending)
{
    struct run *run = &attempt->run;
    struct error err;

    if (!run->options->report_path || (run->is_completing && !report_is_ours(run)))
        return;
    run_clear_missing(run, REPORT_KEY);
    if (report_write(attempt->report, run, ending, run->options->report_path, &err) < 0)
        run_report_missing(run, REPORT_KEY, err.text);
}

static void leave_cancel_pending(struct coordinator *coordinator, const struct site *site)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;

    if (site_refuses_login(site))
        run_say(run, "site %s refuses the ssh login; mend that, and run \"gridcancel %s\" again",
                site_name(site), run->plan.id);
    else
        run_say(run, "site %s cannot be reached; its part will be cancelled as soon as it can",
                site_name(site));
    write_report(attempt, &run->state->first);
    control_dismiss_front(coordinator->control, FRONT_EXIT, (uint32_t)run->state->first.code,
                          run->state->first.message);
}

static void stop_waiting(struct coordinator *coordinator, const struct site *site)
{
    struct run *run = &coordinator->attempt->run;
    struct error why;

    error_format(
        &why,
        "site %s has been out of reach for %s, and the job may still run there; take it up "
        "with \"gridattach %s\", or end it with gridcancel",
        site_name(site), duration_format(site_seconds_unreached(site)).text, run->plan.id);
    put_off(coordinator, why.text);
}

/* The fault may be at this end alone, so the job is not failed. */
static void stop_waiting_for_events(struct coordinator *coordinator, const struct site *site)
{
    const struct run *run = &coordinator->attempt->run;
    struct error why;

    error_format(&why,
                 "site %s: its messages to this host have not moved for %s, though short packets "
                 "pass; have the MTU of that path checked, and then see \"gridstat %s\"",
                 site_name(site), duration_format(run->plan.lease).text, run->plan.id);
    put_off(coordinator, why.text);
}

static void watch_for_outage(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;
    const struct site *site;

    if ((site = outage_find(attempt, outage_patience(attempt))))
        stop_waiting(coordinator, site);
    else if ((site = outage_find_lagging(attempt)))
        stop_waiting_for_events(coordinator, site);
    else if (run->front->channel && run_is_cancelled(run)
             && (site = outage_find(attempt, CANCEL_SECONDS)))
        leave_cancel_pending(coordinator, site);
    site = outage_find(attempt, run->plan.lease + CANCEL_SECONDS);
    if (site && !coordinator->outage_is_told && !coordinator->outage.message)
        run_say(run,
                "no site can be reached; the job goes on without this host, which keeps trying");
    coordinator->outage_is_told = site;
}

static void tick(void *context)
{
    struct coordinator *coordinator = context;
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;

    status_tick(run);
    for (size_t i = 0; i < run->plan.site_count; i++)
        site_tick(attempt->sites[i]);
    if ((run->state->release || job_state_may_start_alone(run->state)) && !coordinator->is_leaving)
        watch_for_outage(coordinator);
    run_wake(run);
}

static void link_changed(void *context, unsigned peer)
{
    site_review_link(((struct coordinator *)context)->attempt->sites[peer]);
}

static const struct overlay_handlers overlay_handlers = {heard, tick, link_changed};

/* Also polls for --detach, which waits for links that no event announces. */
static void show_progress(void *context)
{
    struct coordinator *coordinator = context;
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;

    if (!run->state->release && !run->state->fatal)
        barrier_show_progress(attempt);
    if (run->front->channel && (!run->state->release || run->options->detach))
        task_after(coordinator->progress,
                   run->options->detach ? DETACH_POLL_SECONDS : PROGRESS_SECONDS);
    run_wake(run);
}

/* Returns with the job's state final, or with an outage. */
static void see_through(struct coordinator *coordinator, bool has_sites)
{
    struct run *run = &coordinator->attempt->run;

    if (!has_sites)
        return;
    task_after(coordinator->progress,
               run->options->detach ? DETACH_POLL_SECONDS : PROGRESS_SECONDS);
    run_wake(run);
    event_base_dispatch(run->loop);
    task_cancel(coordinator->progress);
}

/* Publish the result, then tell the sites whether all is stored here or they must keep it. */
static void record_result(struct coordinator *coordinator, const struct failure *ending)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;

    status_publish(attempt, coordinator->outage.message ? nullptr : ending);
    if (run->overlay && !coordinator->outage.message && !run->state->collected)
        run_emit(run, MESSAGE(event_collected, .keep = json_object_size(run->missing) > 0));
}

/* Stay a moment: a site that was first heard through another accepts our events only after we
 * answer its greeting. Only a recovered coordinator does so, as no user waits for it to exit. */
static void await_greetings(struct coordinator *coordinator)
{
    static const struct timeval grace = {.tv_usec = 300000};
    struct run *run = &coordinator->attempt->run;

    if (!run->is_resumed || !run->state->collected || run->plan.site_count == 1)
        return;
    coordinator->is_leaving = true;
    status_end(run);
    event_base_loopexit(run->loop, &grace);
    event_base_dispatch(run->loop);
}

/* Switch the failed site's sub-jobs to their alternatives, but only if no rank can have run. */
static bool turn_to_alternative(struct coordinator *coordinator)
{
    struct run *run = &coordinator->attempt->run;
    const struct failure *failure = &run->state->first;

    for (unsigned site = 0; site < run->plan.site_count; site++)
        if (plan_site_starts_early(&run->plan, site) && run->state->sites[site].ready)
            return false;
    if (!failure->message || run->state->release || run->plan.attempt || run->front->user_cancelled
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

/* gridrun exits with the job's status. But success becomes EXIT_GRIDRUN if output files are
 * missing, the printed output is incomplete, or something is missing that cannot be fetched
 * later. */
static int choose_status(const struct attempt *attempt, const struct failure *ending)
{
    const struct run *run = &attempt->run;
    bool falls_short = downloads_are_missing(attempt->downloads) || run->front->lacks_output
                       || (json_object_size(run->missing) && !run_can_be_completed(run));

    return !ending->code && falls_short ? EXIT_GRIDRUN : ending->code;
}

static void start_attempt(struct coordinator *coordinator)
{
    coordinator->attempt = attempt_create(&coordinator->lasting, coordinator->stdin_feed);
    control_set_attempt(coordinator->control, coordinator->attempt);
}

static void end_attempt(struct coordinator *coordinator)
{
    control_set_attempt(coordinator->control, nullptr);
    attempt_destroy(coordinator->attempt);
    coordinator->attempt = nullptr;
}

/* Returns false if the job is cancelled meanwhile. */
static bool pause_before_retry(struct coordinator *coordinator)
{
    static const struct timeval slice = {.tv_usec = 200000};
    struct attempt *attempt = coordinator->attempt;
    double until = time_monotonic() + retry_pause(attempt);

    coordinator->is_leaving = true;
    if (attempt->run.record)
        job_record_catch_up(attempt->run.record);
    while (time_monotonic() < until && !retry_is_cancelled(attempt)) {
        event_base_loopexit(attempt->run.loop, &slice);
        event_base_dispatch(attempt->run.loop);
    }
    coordinator->is_leaving = false;
    return !retry_is_cancelled(attempt);
}

/* The attempt had failed already, but this is why the job ends. With no clock, it comes first. */
static void end_as_cancelled(struct run *run)
{
    json_t *failure =
        event_failure(REASON_CANCELLED, EXIT_BY_SIGNAL + SIGTERM, "the job was cancelled");

    job_state_fold(run->state, PLAN_LAUNCHER(&run->plan), failure);
    json_decref(failure);
}

/* Call when an attempt has ended. Returns true if another is to follow at once. */
static bool prepare_retry(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;

    if (coordinator->outage.message)
        return false;
    attempt_settle_checkpoints(attempt);
    if (!retry_is_due(attempt))
        return false;
    if (!retry_is_cancelled(attempt))
        retry_announce(attempt);
    if (!pause_before_retry(coordinator)) {
        end_as_cancelled(&attempt->run);
        return false;
    }
    if (!retry_awaits_proxy(attempt))
        return true;
    put_off(coordinator, attempt->sign_on.failure.text);
    return false;
}

/* The record never shows an end between attempts, since a workflow would take it for the job's. */
static void retry_while_due(struct coordinator *coordinator)
{
    while (prepare_retry(coordinator)) {
        struct run *run = &coordinator->attempt->run;
        struct handover handover = retry_hand_over(coordinator->attempt);
        if (!run->state->collected)
            run_emit(run, MESSAGE(event_collected, .keep = false));
        coordinator->lasting.record = run->record;
        run->record = nullptr;
        end_attempt(coordinator);
        start_attempt(coordinator);
        see_through(coordinator, attempt_begin_again(coordinator->attempt, handover,
                                                     &overlay_handlers, coordinator));
    }
}

static void conclude(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;
    const struct failure *ending =
        coordinator->outage.message ? &coordinator->outage : &run->state->first;

    /* Whoever learns from the record that the job has ended must find its report. */
    if (run->front->channel || !coordinator->outage.message)
        write_report(attempt, ending);
    record_result(coordinator, ending);
    if (detach_is_possible(attempt))
        detach_now(run, coordinator->control);
    char *message = xstrdup(ending->message ? ending->message : "");
    int status = choose_status(attempt, ending);
    if (!run->options->quiet)
        say_each(run, status_list_notes(attempt, true));
    say_each(run, status_list_missing(attempt, true));
    if (run->options->verbose)
        traffic_summary_say(attempt);
    run_trace(run, "the job has ended with status %d", status);
    await_greetings(coordinator);
    end_attempt(coordinator);
    control_dismiss_front(coordinator->control, FRONT_EXIT, (uint32_t)status, message);
    free(message);
}

/* The job keeps its earlier result, unless its missing files turn out to be gone or in conflict. */
static void conclude_completion(struct coordinator *coordinator)
{
    struct attempt *attempt = coordinator->attempt;
    struct run *run = &attempt->run;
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
    write_report(attempt, &ending);
    record_result(coordinator, &ending);
    await_greetings(coordinator);
}

static void open_coordinator(struct coordinator *coordinator, int front, int input)
{
    struct run *lasting = &coordinator->lasting;

    process_raise_fd_limit();
    coordinator->front.began = time_monotonic();
    lasting->front = &coordinator->front;
    lasting->loop = loop_create();
    lasting->earlier_attempts = json_array();
    lasting->advancer = task_create(lasting->loop, advance, coordinator);
    coordinator->stdin_feed = stdin_feed_create(lasting->loop, input, lasting->advancer);
    coordinator->control = control_create(lasting->loop, lasting->options, lasting->front, front);
    coordinator->progress = task_create(lasting->loop, show_progress, coordinator);
    start_attempt(coordinator);
}

static void close_coordinator(struct coordinator *coordinator)
{
    struct event_base *loop = coordinator->lasting.loop;

    control_destroy(coordinator->control);
    task_destroy(coordinator->progress);
    task_destroy(coordinator->lasting.advancer);
    stdin_feed_destroy(coordinator->stdin_feed);
    event_base_dispatch(loop); /* until our last messages to the front end and the sites are sent */
    json_decref(coordinator->lasting.earlier_attempts);
    event_base_free(loop);
}

void coordinator_run(const struct options *options, struct job *job, int front, int input)
{
    struct coordinator coordinator = {.lasting = {.options = options, .job = job}};

    open_coordinator(&coordinator, front, input);
    for (;;) {
        see_through(&coordinator,
                    attempt_begin(coordinator.attempt, &overlay_handlers, &coordinator));
        if (!turn_to_alternative(&coordinator))
            break;
        attempt_settle_checkpoints(coordinator.attempt);
        end_attempt(&coordinator);
        start_attempt(&coordinator);
    }
    retry_while_due(&coordinator);
    conclude(&coordinator);
    close_coordinator(&coordinator);
}

void coordinator_resume(struct job_record *record, const struct saved_job *saved)
{
    struct coordinator coordinator = {
        .lasting = {.options = &saved->options, .job = saved->job, .record = record}};

    open_coordinator(&coordinator, -1, -1);
    json_array_extend(coordinator.lasting.earlier_attempts, saved->stored.earlier);
    const struct run *run = &coordinator.attempt->run;
    bool has_sites = attempt_resume(coordinator.attempt, saved, &overlay_handlers, &coordinator);
    see_through(&coordinator, has_sites);
    if (!run->is_completing && (has_sites || run->state->fatal)) {
        retry_while_due(&coordinator);
        conclude(&coordinator);
    } else {
        if (has_sites)
            conclude_completion(&coordinator);
        end_attempt(&coordinator);
    }
    close_coordinator(&coordinator);
}
