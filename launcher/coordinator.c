#include "launcher/coordinator.h"

#include "common/hex.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "common/wire.h"
#include "launcher/barrier.h"
#include "launcher/front.h"
#include "launcher/local_sites.h"
#include "launcher/planning.h"
#include "launcher/report.h"
#include "launcher/site.h"
#include "launcher/stdin_feed.h"
#include "proxy/gsi.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const double PROGRESS_SECONDS = 0.4;

struct coordinator {
    struct run run;
    struct local_sites *local_sites;
    struct task *progress;
    bool cancelled;
};

static void cancel(struct coordinator *coordinator, int signal, const char *message)
{
    struct run *run = &coordinator->run;

    if (run->state && !run->state->collected && !coordinator->cancelled)
        run_emit(run, event_failure(REASON_CANCELLED, EXIT_BY_SIGNAL + signal, "%s", message));
    coordinator->cancelled = true;
}

static void resume_output(void *context)
{
    struct run *run = &((struct coordinator *)context)->run;

    for (size_t i = 0; run->sites && i < run->plan.site_count; i++)
        site_resume_output(run->sites[i]);
}

static void take_signal(struct coordinator *coordinator, int signal)
{
    struct run *run = &coordinator->run;

    if (signal == SIGUSR1 || signal == SIGUSR2) {
        if (run->state)
            run_emit(run,
                     event_create(EVENT_SIGNAL, json_pack("{ss}", "name", sigabbrev_np(signal))));
    } else if (signal == SIGPIPE) {
        run->wants_output = false;
        cancel(coordinator, SIGPIPE,
               "the job was cancelled, since its output could not be written");
        resume_output(coordinator);
    } else if (signal == SIGINT) {
        cancel(coordinator, SIGINT, "the job was interrupted");
    } else {
        cancel(coordinator, SIGTERM, "the job was cancelled");
    }
}

static void front_readable(void *context)
{
    struct coordinator *coordinator = context;
    struct run *run = &coordinator->run;

    for (char signal; evbuffer_remove(run->front->input, &signal, 1) == 1;)
        take_signal(coordinator, signal);
    if (!run->front->input_ended && !run->front->failure)
        return;
    channel_drop(&run->front);
    run->wants_output = false;
    cancel(coordinator, SIGTERM, "the job was cancelled, since gridrun was killed");
    resume_output(coordinator);
}

static void told_to_end(void *context)
{
    take_signal(context, SIGTERM);
}

static void finish_dry_run(struct run *run)
{
    for (unsigned i = 0; i < run->plan.site_count; i++) {
        const char *note = json_get_string(run->state->sites[i].ready, "note");
        if (run->state->sites[i].ready)
            run_say(run, "site %s can run its part%s%s", site_name(run->sites[i]), note ? "; " : "",
                    note ? note : "");
    }
    for (size_t i = 0; i < run->plan.subjob_count; i++)
        if (run->state->withdrawn[i])
            run_say(run, "%s; sub-job %zu, which is loose, would be left out",
                    run->state->withdrawn[i], i);
    run_emit(run, event_create(EVENT_COLLECTED, NULL));
}

static void advance(void *context)
{
    struct run *run = context;
    bool finished = true;

    if (!run->state->release && !run->state->fatal && !run->state->collected
        && barrier_is_complete(run))
        (run->job->dry_run ? finish_dry_run : barrier_release)(run);
    for (size_t i = 0; i < run->plan.site_count; i++)
        finished = site_has_finished(run->sites[i]) && finished;
    if (!finished)
        return;
    if (!run->state->collected)
        run_emit(run, event_create(EVENT_COLLECTED, NULL));
    event_base_loopbreak(run->loop);
}

static void trace_waiting(struct run *run, unsigned site, const json_t *event)
{
    const char *reason = json_get_string(event, "waiting_for");
    const char *id = json_get_string(event, "scheduler_id");

    run_trace(run, "site %s: scheduler job %s %s%s", site_name(run->sites[site]), id ? id : "?",
              reason ? "is waiting for " : "has its nodes", reason ? reason : "");
}

static void heard(void *context, unsigned origin, const char *data, size_t size)
{
    struct run *run = context;
    json_t *event = json_loadb(data, size, 0, NULL);

    job_state_fold(run->state, origin, event);
    if (origin < run->plan.site_count
        && (event_is(event, EVENT_READY) || event_is(event, EVENT_DONE)))
        run_trace(run, "site %s is %s", job_state_site_name(run->state, origin),
                  json_get_string(event, "type"));
    if (origin < run->plan.site_count && event_is(event, EVENT_WAITING))
        trace_waiting(run, origin, event);
    json_decref(event);
    run_wake(run);
}

static void tick(void *context)
{
    struct run *run = context;

    for (size_t i = 0; i < run->plan.site_count; i++)
        site_tick(run->sites[i]);
    run_wake(run);
}

static void link_changed(void *context, unsigned peer)
{
    site_review_link(((struct run *)context)->sites[peer]);
}

static void show_progress(void *context)
{
    struct coordinator *coordinator = context;
    struct run *run = &coordinator->run;

    if (run->state->release || run->state->fatal)
        return;
    barrier_show_progress(run);
    task_after(coordinator->progress, PROGRESS_SECONDS);
}

/* Returns the event that says why not, or NULL. */
static json_t *sign_on(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    struct error err;

    if (run->options->local) {
        coordinator->local_sites = local_sites_start(run, &err);
        return coordinator->local_sites ? NULL
                                        : event_failure(REASON_SITE, EXIT_GRIDRUN, "%s", err.text);
    }
    run->credential = credential_load_proxy(NULL, &err);
    if (run->credential)
        run->tls = gsi_client_context(run->credential, NULL, &err);
    return run->tls ? NULL : event_failure(REASON_CREDENTIAL, EXIT_GRIDRUN, "%s", err.text);
}

/* Returns with the job's state final. */
static void attempt(struct coordinator *coordinator)
{
    static const struct overlay_handlers handlers = {heard, tick, link_changed};
    struct run *run = &coordinator->run;
    struct error err;
    json_t *refusal = planning_make(run, &err) < 0
                          ? event_failure(REASON_USAGE, EXIT_GRIDRUN, "%s", err.text)
                          : sign_on(coordinator);

    run->state = job_state_create(&run->plan);
    run->report = report_create(run->options->report_path);
    if (refusal) {
        job_state_fold(run->state, PLAN_LAUNCHER(&run->plan), refusal);
        json_decref(refusal);
        return;
    }
    run_trace(run, "job %s: submitting to %zu sites", run->plan.id, run->plan.site_count);
    hex_random(PSK_KEY_BYTES, run->link_key);
    run->overlay = overlay_create(run->loop, PLAN_LAUNCHER(&run->plan),
                                  PLAN_LAUNCHER(&run->plan) + 1, 1, &handlers, run);
    run->sites = xcalloc(run->plan.site_count, sizeof(struct site *));
    for (unsigned i = 0; i < run->plan.site_count; i++)
        run->sites[i] = site_create(run, i);
    task_after(coordinator->progress, PROGRESS_SECONDS);
    event_base_dispatch(run->loop);
}

static void clear_attempt(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;

    for (size_t i = 0; run->sites && i < run->plan.site_count; i++)
        site_destroy(run->sites[i]);
    free(run->sites);
    overlay_destroy(run->overlay);
    report_destroy(run->report);
    job_state_destroy(run->state);
    SSL_CTX_free(run->tls);
    credential_destroy(run->credential);
    planning_clear(run);
    local_sites_stop(coordinator->local_sites);
    task_cancel(coordinator->progress);
    task_cancel(run->advancer);
    coordinator->local_sites = NULL;
    run->sites = NULL;
    run->overlay = NULL;
    run->state = NULL;
    run->tls = NULL;
    run->credential = NULL;
}

/* Only while no rank can have run. */
static bool turn_to_alternative(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    const struct failure *failure = &run->state->first;

    for (unsigned site = 0; site < run->plan.site_count; site++)
        if (plan_site_starts_early(&run->plan, site) && run->state->sites[site].ready)
            return false;
    if (!failure->message || run->state->release || coordinator->cancelled
        || !planning_take_alternatives(run, failure->member))
        return false;
    run_say(run, "%s; trying the next alternative", failure->message);
    return true;
}

static void pass_notes_on(struct run *run)
{
    for (unsigned site = 0; !run->options->quiet && site < run->plan.site_count; site++) {
        const json_t *notes = json_object_get(run->state->sites[site].done, "notes");
        for (size_t i = 0; i < json_array_size(notes); i++)
            run_say(run, "site %s: %s", job_state_site_name(run->state, site),
                    json_string_value(json_array_get(notes, i)));
    }
}

static void conclude(struct coordinator *coordinator)
{
    struct run *run = &coordinator->run;
    int status = run->state->first.code;
    char *message = xstrdup(run->state->first.message ? run->state->first.message : "");
    struct error err;

    pass_notes_on(run);
    if (run->options->report_path
        && report_write(run->report, run, run->options->report_path, &err) < 0) {
        run_say(run, "%s", err.text);
        status = status ? status : EXIT_GRIDRUN;
    }
    run_trace(run, "the job has ended with status %d", status);
    clear_attempt(coordinator);
    /* We outlive the front end by a round trip, and must not keep a pipe of the user's open. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    run_tell_front(run, FRONT_EXIT, (uint32_t)status, message);
    free(message);
}

void coordinator_run(const struct options *options, struct job *job, int front, int input)
{
    static const struct channel_handlers handlers = {front_readable, resume_output, front_readable};
    struct coordinator coordinator = {
        .run = {.options = options, .job = job, .wants_output = true, .began = time_monotonic()}};
    struct run *run = &coordinator.run;
    sigset_t handled;

    process_raise_fd_limit();
    run->loop = loop_create();
    run->front = wire_open(run->loop, front, NULL);
    channel_watch(run->front, &handlers, &coordinator);
    run->stdin_feed = stdin_feed_create(run->loop, input);
    run->advancer = task_create(run->loop, advance, run);
    coordinator.progress = task_create(run->loop, show_progress, &coordinator);
    /* "pkill gridrun" reaches us as well as the front end. */
    struct task *on_term = task_on_signal(run->loop, SIGTERM, told_to_end, &coordinator);
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    for (attempt(&coordinator); turn_to_alternative(&coordinator); attempt(&coordinator))
        clear_attempt(&coordinator);
    conclude(&coordinator);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    task_destroy(on_term);
    task_destroy(coordinator.progress);
    task_destroy(run->advancer);
    stdin_feed_destroy(run->stdin_feed);
    channel_close(run->front);
    event_base_dispatch(run->loop); /* until the front end and the sites have our last words */
    event_base_free(run->loop);
}
