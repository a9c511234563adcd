#include "launcher/coordinator/signals_and_cancel.h"

#include "common/io/socket_channel.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "launcher/record/job_record.h"
#include "launcher/site/site.h"
#include "launcher/staging/downloads.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const double CHECK_SECONDS = 0.2;
/* After Ctrl-C, the output gets this long beyond a round trip, and is then checked this often. */
static const double OUTPUT_SECONDS = 0.2, OUTPUT_CHECK_SECONDS = 0.05;

struct control {
    struct front_link *front;
    struct attempt *attempt;
    struct task *on_term, *checker, *cutter;
    json_t *last_request; /* a gridcancel request already seen, which must not stop downloads */
};

/* `manner` is a struct cancel_request, or nullptr. */
static void cancel(struct control *control, int signal, const char *message, json_t *manner)
{
    struct run *run = &control->attempt->run;

    if (run->overlay && !run->state->collected && !control->front->user_cancelled) {
        struct event_fail failure =
            event_fail_of(REASON_CANCELLED, EXIT_BY_SIGNAL + signal, message);
        struct cancel_request request;
        if (DECODE(cancel_request, manner, &request, &(struct error){""}) == 0) {
            failure.signal = request.signal;
            failure.grace = request.grace;
        }
        run_emit(run, MESSAGE_OF(event_fail, &failure));
        CLEAR(cancel_request, &request);
    }
    downloads_abandon(control->attempt->downloads);
    control->front->user_cancelled = true;
}

static void resume_output(void *context)
{
    const struct attempt *attempt = ((struct control *)context)->attempt;

    for (size_t i = 0; attempt && attempt->sites && i < attempt->run.plan.site_count; i++)
        site_resume_output(attempt->sites[i]);
}

static void discard_output(struct control *control)
{
    control->front->wants_output = control->front->is_stopped = false;
    resume_output(control);
}

static void cut_output(void *context)
{
    const struct control *control = context;
    const struct attempt *attempt = control->attempt;

    if (!attempt || !attempt->sites || !control->front->channel)
        return;
    for (size_t i = 0; i < attempt->run.plan.site_count; i++)
        site_cut_backlog(attempt->sites[i]);
    task_after(control->cutter, OUTPUT_CHECK_SECONDS);
}

/* Someone is waiting at the terminal, and does not want to read a backlog first. */
static void interrupt(struct control *control)
{
    const struct attempt *attempt = control->attempt;

    cancel(control, SIGINT, "the job was interrupted", nullptr);
    if (!attempt->sites)
        return;
    for (size_t i = 0; i < attempt->run.plan.site_count; i++)
        site_note_interrupt(attempt->sites[i]);
    task_after(control->cutter, OUTPUT_SECONDS + overlay_round_trip(attempt->run.overlay) / 1e6);
}

static void take_signal(struct control *control, int signal)
{
    if (signal == SIGUSR1 || signal == SIGUSR2) {
        if (control->attempt->run.overlay)
            run_emit(&control->attempt->run, MESSAGE(event_signal, sigabbrev_np(signal)));
    } else if (signal == SIGPIPE) {
        cancel(control, SIGPIPE, "the job was cancelled, since its output had no reader", nullptr);
        discard_output(control);
    } else if (signal == SIGINT) {
        interrupt(control);
    } else {
        cancel(control, SIGTERM, "the job was cancelled", nullptr);
    }
}

static void front_readable(void *context)
{
    struct control *control = context;

    for (char signal; evbuffer_remove(control->front->channel->input, &signal, 1) == 1;)
        take_signal(control, signal);
    if (!control->front->channel->input_ended && !control->front->channel->failure)
        return;
    channel_drop(&control->front->channel);
    cancel(control, SIGTERM, "the job was cancelled, since gridrun was killed", nullptr);
    discard_output(control);
}

/* Handle SIGTERM. "pkill gridrun" should cancel the job, but a host's shutdown must not cancel a
 * detached job, unless its sites are local. */
static void told_to_end(void *context)
{
    struct control *control = context;

    if (!control->front->channel && !control->attempt->run.options->local) {
        job_record_close(control->attempt->run.record);
        _exit(EXIT_BY_SIGNAL + SIGTERM);
    }
    take_signal(control, SIGTERM);
}

static bool files_are_coming(const struct attempt *attempt)
{
    for (unsigned site = 0; site < attempt->run.plan.site_count; site++)
        if (downloads_await(attempt->downloads, site))
            return true;
    return false;
}

/* A cancel does not change the result of a job that has ended, even if we have yet to hear of it.
 * Outputs are downloaded however the job ended; only a request made after its end stops them. */
void control_check_record(struct control *control)
{
    const struct run *run = &control->attempt->run;
    json_t *manner = run->record ? job_record_read_cancel(run->record) : nullptr;

    if (!manner)
        return;
    if (run->is_completing || job_state_is_over(run->state)) {
        if (files_are_coming(control->attempt) && !json_equal(manner, control->last_request))
            cancel(control, SIGTERM, "the job was cancelled", manner);
        json_decref(manner);
        return;
    }
    if (!control->front->user_cancelled)
        cancel(control, SIGTERM, "the job was cancelled", manner);
    json_decref(control->last_request);
    control->last_request = manner;
}

static void check(void *context)
{
    struct control *control = context;
    struct run *run = &control->attempt->run;

    task_after(control->checker, CHECK_SECONDS);
    if (!run->is_catching_up || control->attempt->downloads)
        control_check_record(control);
    /* A slow reader slows the ranks, but Ctrl-Z should not. */
    control->front->is_stopped = control->front->wants_output
                                 && !channel_has_room(control->front->channel)
                                 && process_is_stopped(getppid());
}

void control_dismiss_front(struct control *control, uint32_t type, uint32_t number,
                           const char *text)
{
    /* We outlive the front end, and must not keep a pipe of the user's open. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    front_link_send(control->front, type, number, text);
    channel_close(control->front->channel);
    control->front->channel = nullptr;
    discard_output(control);
}

static void mask_term(int how)
{
    sigset_t term;

    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(how, &term, nullptr);
}

struct control *control_create(struct event_base *loop, const struct options *options,
                               struct front_link *front, int socket)
{
    static const struct channel_handlers handlers = {front_readable, resume_output, front_readable};
    struct control *control = xcalloc(1, sizeof *control);

    control->front = front;
    control->on_term = task_on_signal(loop, SIGTERM, told_to_end, control);
    mask_term(SIG_UNBLOCK);
    control->checker = task_create(loop, check, control);
    control->cutter = task_create(loop, cut_output, control);
    task_after(control->checker, CHECK_SECONDS);
    if (socket >= 0) {
        front->channel = socket_channel_open(loop, socket, nullptr);
        front->wants_output = !options->detach;
        channel_watch(front->channel, &handlers, control);
    }
    return control;
}

void control_set_attempt(struct control *control, struct attempt *attempt)
{
    control->attempt = attempt;
    if (attempt && attempt->run.record && !control->last_request)
        control->last_request = job_record_read_cancel(attempt->run.record);
}

void control_destroy(struct control *control)
{
    mask_term(SIG_BLOCK);
    task_destroy(control->on_term);
    task_destroy(control->checker);
    task_destroy(control->cutter);
    json_decref(control->last_request);
    free(control);
}
