/* Nodes come from Slurm. salloc holds them for as long as its stdin is open, which ends with the
 * manager at the latest. Unlike a batch script, that needs no
 * key on disk and no wait for Slurm's next round of batch jobs. */
#include "common/io/socket_channel.h"
#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/text.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/allocate/slurm_forecast.h"
#include "gram/backend/allocate/slurm_outcome.h"
#include "gram/backend/allocate/slurm_request.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* Each squeue call loads Slurm's controller, so the pause between calls grows. */
static const double FIRST_PAUSE_SECONDS = 0.1, LONGEST_PAUSE_SECONDS = 30;
static const double EXPLAIN_SECONDS = 10, STEP_END_SECONDS = 2;

/* What salloc runs once it has the nodes. */
static char holder_script[] =
    "nodes=$(scontrol show hostnames) || exit; set -f; printf 'node %s\\n' $nodes; "
    "echo \"granted $SLURM_JOB_ID $SLURM_TASKS_PER_NODE\"; read -r _; exit 0";

/* Cancels the Slurm job if the manager dies: a queued salloc would outlive the manager, and the job
 * would outlive a killed salloc. A line on stdin makes the script exit quietly. At the end of stdin
 * it cancels the job by name, and repeats that until salloc is gone and so cannot submit it. */
static char guard_script[] = "read -r _ && exit; for _ in 1 2 3 4 5 6 7 8 9 10; do "
                             "kill -0 $1; alive=$?; scancel --user=$2 --name=\"$3\" && [ $alive != "
                             "0 ] && exit; sleep 1; done";

struct slurm {
    struct allocation *allocation;
    char *id;               /* nullptr until Slurm has the job */
    pid_t salloc;           /* 0 unless running */
    struct channel *holder; /* salloc's stdin, stdout and stderr */
    struct evbuffer *unread;
    int guard; /* its stdin, or -1 */
    struct strv nodes;
    struct error waiting_for;
    bool granted, asking, explaining, thoroughly, released;
    struct backoff backoff;
    struct task *poller, *deadline;
};

static void fail(struct slurm *slurm, const char *what)
{
    struct allocation *allocation = slurm->allocation;
    char *messages = subprocess_read_tail(allocation->step.messages, ALLOCATION_OUTPUT_LIMIT);
    struct error why;

    slurm_explain_failure(messages, &why);
    free(messages);
    error_prefix(&why, "%s", what);
    allocation->handlers->failed(allocation->context, ALLOCATION_ALL_NODES, why.text);
}

static void poll_later(struct slurm *slurm)
{
    task_after(slurm->poller, backoff_next(&slurm->backoff));
}

static void review_wait(struct slurm *slurm, const struct slurm_status *status)
{
    struct allocation *allocation = slurm->allocation;
    bool waits = !strcmp(status->state, "PENDING") || !strcmp(status->state, "CONFIGURING");
    struct error text;

    if (slurm_describe_wait(status, &text) < 0) {
        allocation->handlers->failed(allocation->context, ALLOCATION_ALL_NODES, text.text);
        return;
    }
    if (!slurm->waiting_for.text[0] || (waits && strcmp(text.text, slurm->waiting_for.text) != 0)) {
        slurm->waiting_for = text;
        allocation->handlers->waiting(allocation->context, text.text, slurm->id);
    }
    poll_later(slurm);
}

static void review_end(struct slurm *slurm, const struct slurm_status *status, bool last_chance)
{
    struct allocation *allocation = slurm->allocation;
    char *messages = subprocess_read_tail(allocation->step.messages, ALLOCATION_OUTPUT_LIMIT);
    struct verdict verdict;
    bool found = slurm->id && slurm_judge(slurm->id, status, messages, &verdict);

    free(messages);
    if (!found && !last_chance
        && (!strcmp(status->state, "COMPLETING") || (slurm->thoroughly && allocation->step.pid))) {
        poll_later(slurm);
        return;
    }
    slurm->explaining = false;
    task_cancel(slurm->deadline);
    task_cancel(slurm->poller);
    allocation->handlers->explained(allocation->context, found ? &verdict : nullptr);
}

static void take_status(struct allocation *allocation, int, const char *output)
{
    struct slurm *slurm = allocation->allocator_state;
    const struct slurm_status status = slurm_status_parse(output);

    slurm->asking = false;
    if (slurm->explaining)
        review_end(slurm, &status, false);
    else if (!slurm->granted && !slurm->released && slurm->salloc)
        review_wait(slurm, &status);
}

static void poll_status(void *context)
{
    struct slurm *slurm = context;
    char *const squeue[] = {"squeue", "--noheader", "--states=all", SLURM_STATUS_FORMAT,
                            "--jobs", slurm->id,    nullptr};
    struct error ignored;

    if (slurm->asking)
        return;
    slurm->asking = true;
    if (allocation_ask(slurm->allocation, squeue, take_status, &ignored) < 0)
        take_status(slurm->allocation, -1, "");
}

static void explain(struct allocation *allocation, bool thoroughly)
{
    struct slurm *slurm = allocation->allocator_state;

    if (!slurm || !slurm->id || slurm->released) {
        allocation->handlers->explained(allocation->context, nullptr);
        return;
    }
    slurm->explaining = true;
    slurm->thoroughly = thoroughly;
    slurm->backoff = BACKOFF_RETRY(FIRST_PAUSE_SECONDS, 1);
    task_after(slurm->deadline, EXPLAIN_SECONDS);
    task_soon(slurm->poller);
}

static void take_time_left(struct allocation *allocation, int status, const char *output)
{
    double seconds = status == 0 ? slurm_time_left_parse(output) : -1;

    if (seconds >= 0)
        allocation->handlers->time_left(allocation->context, seconds);
}

static void ask_time_left(struct allocation *allocation)
{
    const struct slurm *slurm = allocation->allocator_state;
    char *const squeue[] = {"squeue", "--noheader", SLURM_TIME_LEFT_FORMAT,
                            "--jobs", slurm->id,    nullptr};

    allocation_ask(allocation, squeue, take_time_left, &(struct error){""});
}

static void take_id(struct slurm *slurm, const char *text)
{
    if (!slurm->id)
        slurm->id = xstrndup(text, strspn(text, "0123456789"));
}

static void take_grant(struct slurm *slurm, const char *id_and_tasks)
{
    struct allocation *allocation = slurm->allocation;
    const char *tasks = id_and_tasks + strcspn(id_and_tasks, " ");
    struct error err;

    take_id(slurm, id_and_tasks);
    slurm->granted = true;
    task_cancel(slurm->poller);
    allocation->handlers->waiting(allocation->context, nullptr, slurm->id);
    strv_take(&allocation->step.options, xasprintf("--jobid=%s", slurm->id));
    if (slurm_request_place(allocation, &slurm->nodes, tasks + (*tasks == ' '),
                            &allocation->step.options, &err)
        < 0)
        allocation->handlers->failed(allocation->context, ALLOCATION_ALL_NODES, err.text);
    else
        allocation->handlers->placed(allocation->context);
}

static void take_line(struct slurm *slurm, const char *line)
{
    bool expected = !slurm->granted && !slurm->released;
    const char *rest;

    if (expected && (rest = text_after(line, "node "))) {
        strv_add(&slurm->nodes, rest);
    } else if (expected && slurm->nodes.count && (rest = text_after(line, "granted "))) {
        take_grant(slurm, rest);
    } else if (expected && (rest = text_after(line, "salloc: Pending job allocation "))) {
        take_id(slurm, rest);
        task_soon(slurm->poller);
    } else if (expected && (rest = text_after(line, "salloc: Granted job allocation "))) {
        take_id(slurm, rest);
        task_after(slurm->poller, 1); /* the nodes may yet have to boot */
    } else {
        dprintf(slurm->allocation->step.messages, "%s\n", line);
    }
}

static void holder_readable(void *context)
{
    struct slurm *slurm = context;

    evbuffer_add_buffer(slurm->unread, slurm->holder->input);
    for (char *line; (line = evbuffer_readln(slurm->unread, nullptr, EVBUFFER_EOL_LF)); free(line))
        take_line(slurm, line);
    if (slurm->salloc || (!slurm->holder->input_ended && !slurm->holder->failure))
        return;
    channel_drop(&slurm->holder);
    if (!slurm->released)
        fail(slurm, slurm->granted ? "its allocation ended" : "Slurm gave it no nodes");
}

static void end_guard(struct slurm *slurm)
{
    if (slurm->guard >= 0)
        close(slurm->guard);
    slurm->guard = -1;
}

static void salloc_ended(struct allocation *allocation, int status)
{
    struct slurm *slurm = allocation->allocator_state;

    slurm->salloc = 0;
    if (slurm->guard >= 0 && slurm->released && slurm->granted && status == 0)
        file_write_all(slurm->guard, "\n", 1);
    /* Before release(), leave the guard waiting: its scancel would hide why the job ended. */
    if (slurm->released)
        end_guard(slurm);
    channel_end(slurm->holder);
    channel_reread(slurm->holder);
}

static int start_guard(struct slurm *slurm, struct error *err)
{
    struct strv command = {};

    strv_add_all(&command, (char *[]){"/bin/sh", "-c", guard_script, "gridrun-guard", nullptr});
    strv_take(&command, xasprintf("%d", slurm->salloc));
    strv_take(&command, xasprintf("%u", getuid()));
    strv_take(&command, xasprintf("gridrun-%s", slurm->allocation->job_name));
    slurm->guard = allocation_spawn(slurm->allocation,
                                    &(struct command_spec){command.items, PROCESS_SOCKET,
                                                           PROCESS_NULL, PROCESS_NULL, nullptr},
                                    err)
                       .socket;
    strv_clear(&command);
    return slurm->guard < 0 ? -1 : 0;
}

static int start_salloc(struct slurm *slurm, struct strv *command, struct error *err)
{
    static const struct channel_handlers handlers = {holder_readable, nullptr, holder_readable};

    strv_add_all(command, (char *[]){"--no-bell", "/bin/sh", "-c", holder_script, nullptr});
    struct subprocess salloc =
        allocation_spawn(slurm->allocation,
                         &(struct command_spec){command->items, PROCESS_SOCKET, PROCESS_SOCKET,
                                                PROCESS_SOCKET, salloc_ended},
                         err);
    if (salloc.pid < 0)
        return -1;
    slurm->salloc = salloc.pid;
    slurm->holder = socket_channel_open(slurm->allocation->loop, salloc.socket, nullptr);
    channel_watch(slurm->holder, &handlers, slurm);
    return start_guard(slurm, err);
}

static void let_go(struct slurm *slurm)
{
    task_cancel(slurm->deadline);
    if (slurm->allocation->step.pid)
        kill(slurm->allocation->step.pid, SIGKILL);
    if (slurm->holder)
        channel_end(slurm->holder);
    if (slurm->salloc && !slurm->granted)
        kill(slurm->salloc, SIGTERM);
    if (!slurm->salloc)
        end_guard(slurm);
}

static void deadline_passed(void *context)
{
    struct slurm *slurm = context;

    if (slurm->explaining)
        review_end(slurm, &(struct slurm_status){}, true);
    else
        let_go(slurm);
}

static int ask_for_nodes(struct allocation *allocation, struct error *err)
{
    struct slurm *slurm = xcalloc(1, sizeof *slurm);
    struct strv command = {};

    *slurm = (struct slurm){
        .allocation = allocation,
        .unread = xcheck(evbuffer_new()),
        .guard = -1,
        .backoff = BACKOFF_RETRY(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS),
        .poller = task_create(allocation->loop, poll_status, slurm),
        .deadline = task_create(allocation->loop, deadline_passed, slurm),
    };
    allocation->allocator_state = slurm;
    allocation->step.messages = subprocess_create_capture();
    strv_add(&command, "salloc");
    int result = slurm_request_options(allocation, &command, err);
    if (result == 0)
        result = start_salloc(slurm, &command, err);
    strv_clear(&command);
    return result;
}

static int place(struct allocation *allocation, struct error *err)
{
    int result =
        allocation->dry_run ? slurm_forecast(allocation, err) : ask_for_nodes(allocation, err);

    return result < 0 ? -1 : ALLOCATION_LATER;
}

static void step_ended(struct allocation *allocation, int status)
{
    struct slurm *slurm = allocation->allocator_state;

    if (slurm->released)
        let_go(slurm);
    else if (slurm->explaining)
        task_soon(slurm->poller);
    if (!slurm->released && status != 0)
        fail(slurm, "srun");
}

/* A running step gets a moment to end by itself, or Slurm would record it as cancelled. */
static void release(struct allocation *allocation)
{
    struct slurm *slurm = allocation->allocator_state;

    allocation_signal(allocation, ALLOCATION_ALL_NODES, SIGKILL);
    if (!slurm)
        return;
    slurm->released = true;
    task_cancel(slurm->poller);
    task_after(slurm->deadline, allocation->step.pid ? STEP_END_SECONDS : 0);
}

static void clear(struct allocation *allocation)
{
    struct slurm *slurm = allocation->allocator_state;

    end_guard(slurm);
    close(allocation->step.messages);
    channel_destroy(slurm->holder);
    evbuffer_free(slurm->unread);
    task_destroy(slurm->poller);
    task_destroy(slurm->deadline);
    strv_clear(&slurm->nodes);
    free(slurm->id);
    free(slurm);
}

const struct allocator slurm_allocator = {
    .has_scheduler = true,
    .place = place,
    .step_ended = step_ended,
    .explain = explain,
    .ask_time_left = ask_time_left,
    .release = release,
    .clear = clear,
};
