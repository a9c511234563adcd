#include "gram/node/helper.h"

#include "common/file.h"
#include "common/frame.h"
#include "common/json.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/process.h"
#include "common/rest.h"
#include "gram/node/head_connection.h"
#include "gram/node/node_files.h"
#include "gram/node/program.h"
#include "gram/node/ranks.h"
#include "gram/node_protocol.h"

#include <limits.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Slurm leaves 30 seconds between SIGTERM and SIGKILL unless the site has changed that. The ranks
 * get part of it, and the rest is for their outputs. */
static const double SCHEDULER_GRACE_SECONDS = 10, GRACE_SECONDS = 1;
/* Once told to end, we wait no longer than this for a manager that is silent. */
static const double LAST_PATIENCE_SECONDS = 5;

enum phase { CONNECTING, PREPARING, READY, RUNNING, STOPPED, FINISHED };

struct helper {
    struct node *node;
    enum phase phase;
    struct head *head;
    struct program **programs;
    size_t program_count;
    struct ranks *ranks;
    struct task *ticker;
    unsigned silence;
    pid_t parent;
    bool is_ending;
    int status;
};

static void quit(struct helper *helper, const char *why)
{
    if (why && helper->phase != FINISHED) {
        log_line("%s", why);
        helper->status = EXIT_GRIDRUN;
    }
    event_base_loopbreak(helper->node->loop);
}

static void report_ready(struct helper *helper)
{
    json_t *problems = json_array(), *mpis = json_object();
    char host[HOST_NAME_MAX + 1] = "";

    for (size_t i = 0; i < helper->program_count; i++) {
        json_array_append_new(problems, program_problem(helper->programs[i]));
        program_add_mpi(helper->programs[i], mpis);
    }
    gethostname(host, sizeof host);
    node_tell(helper->node, json_pack("{ss so so so so}", "type", NODE_READY, "host",
                                      json_text(host), "problems", problems, "mpis", mpis,
                                      "outputs", files_list_outputs(helper->node->files)));
    helper->phase = READY;
}

static bool is_prepared(const struct helper *helper)
{
    for (size_t i = 0; i < helper->program_count; i++)
        if (!program_is_settled(helper->programs[i]))
            return false;
    return files_have_arrived(helper->node->files) && head_has_gateway_sockets(helper->head);
}

static void finish(struct helper *helper)
{
    file_remove_tree(helper->node->folder);
    channel_end(helper->node->output);
    node_tell(helper->node, event_create(NODE_FINISHED, NULL));
    helper->phase = FINISHED;
}

static void create_programs(struct helper *helper)
{
    json_t *programs = json_object_get(helper->node->orders, "programs");

    for (size_t i = helper->program_count; i < json_array_size(programs); i++)
        *ARRAY_APPEND(helper->programs, helper->program_count) =
            program_create(helper->node, json_array_get(programs, i));
}

static void advance(void *context)
{
    struct helper *helper = context;

    if (helper->phase == PREPARING && files_have_arrived(helper->node->files))
        create_programs(helper);
    if (helper->phase == PREPARING && is_prepared(helper))
        report_ready(helper);
    if (helper->phase == RUNNING && ranks_have_finished(helper->ranks))
        helper->phase = STOPPED;
    if (helper->phase == STOPPED && files_finish(helper->node->files, helper->ranks))
        finish(helper);
}

int helper_need_fds(size_t ranks, struct error *err)
{
    enum { BASE = 40, PER_RANK = 4 };

    if (process_need_fds(BASE + PER_RANK * ranks, err) == 0)
        return 0;
    return error_set(err, "the helper %s; %shave the limit raised", err->text,
                     ranks ? "ask for fewer ranks on a node, or " : "");
}

static size_t count_ranks(const json_t *orders)
{
    const json_t *runs = json_object_get(orders, "runs");
    size_t total = 0;

    for (size_t i = 0; i < json_array_size(runs); i++) {
        int subjob, slot, count = 0;
        json_unpack(json_array_get(runs, i), "[iii]", &subjob, &slot, &count);
        total += (size_t)count;
    }
    return total;
}

static void prepare(struct helper *helper, json_t *orders)
{
    struct error err;

    /* Now, so that no rank starts if not all can. */
    if (helper_need_fds(count_ranks(orders), &err) < 0) {
        node_fail(helper->node, REASON_NODE, EXIT_GRIDRUN, "%s", err.text);
        return;
    }
    helper->node->orders = json_incref(orders);
    helper->phase = PREPARING;
    head_connect_slots(helper->head);
    helper->node->files = files_create(helper->node);
}

static void take_message(struct helper *helper, json_t *message)
{
    if (event_is(message, NODE_PREPARE) && helper->phase == CONNECTING) {
        prepare(helper, message);
    } else if (event_is(message, NODE_START) && helper->phase == READY) {
        helper->phase = RUNNING;
        files_note_inputs(helper->node->files);
        helper->ranks = ranks_start(helper->node, message, helper->programs, helper->program_count,
                                    helper->head);
    } else if (event_is(message, NODE_STOP) && helper->phase < RUNNING) {
        helper->phase = STOPPED;
    } else if (helper->phase != RUNNING) {
        return;
    } else if (event_is(message, NODE_STOP)) {
        ranks_stop(helper->ranks, (int)json_get_integer(message, "number"),
                   json_number_value(json_object_get(message, "grace")));
    } else if (event_is(message, NODE_FENCE)) {
        ranks_hear_fence(helper->ranks, message);
    } else if (event_is(message, NODE_PROXY)) {
        ranks_write_proxy(helper->node, json_get_string(message, "proxy"));
    } else if (event_is(message, NODE_SIGNAL)) {
        ranks_signal(helper->ranks, (int)json_get_integer(message, "number"));
    }
}

static void control_readable(void *context)
{
    struct helper *helper = context;
    struct channel *control = helper->node->control;
    struct frame frame;

    while (http_status(control) == 200 && frame_take(control, &frame)) {
        json_t *message = frame_take_json(control, &frame);
        helper->silence = 0;
        take_message(helper, message);
        json_decref(message);
    }
    node_wake(helper->node);
    if (control->input_ended || control->failure)
        quit(helper, "the job's manager has gone");
}

static void manager_left(void *context, UNUSED const char *why)
{
    quit(context, "the job's manager has gone");
}

static void connected(void *context, struct channel *wire, const char *why)
{
    static const struct http_handlers connection_handlers = {NULL, manager_left};
    static const struct channel_handlers handlers = {control_readable, NULL, control_readable};
    struct helper *helper = context;
    struct node *node = helper->node;

    if (!wire) {
        quit(helper, why);
        return;
    }
    node->manager = http_open(wire, &connection_handlers, helper);
    node->control = rest_open(node->manager, "POST", "/nodes/%ld/control", node->index);
    node->output = rest_open(node->manager, "POST", "/nodes/%ld/output", node->index);
    channel_watch(node->control, &handlers, helper);
    task_after(helper->ticker, 1);
}

static void tick(void *context)
{
    struct helper *helper = context;

    task_after(helper->ticker, 1);
    node_tell(helper->node, event_create(NODE_BEAT, NULL));
    if (++helper->silence > json_number_value(json_object_get(helper->node->briefing, "lease")) + 1)
        quit(helper, "the job's manager has been silent for the whole lease");
    else if (helper->is_ending && helper->silence > LAST_PATIENCE_SECONDS)
        quit(helper, "the helper was told to end");
}

static void reap_children(void *context)
{
    struct helper *helper = context;
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (helper->ranks)
            ranks_reap(helper->ranks, pid, status);
        for (size_t i = 0; i < helper->program_count; i++)
            program_reap(helper->programs[i], pid, status);
    }
    node_wake(helper->node);
}

/* A scheduler signals the ranks itself, and a second SIGTERM could cut their handlers short. */
static void told_to_end(void *context)
{
    struct helper *helper = context;
    bool is_scheduled = json_get_flag(helper->node->briefing, "scheduled");
    double grace = is_scheduled ? SCHEDULER_GRACE_SECONDS : GRACE_SECONDS;

    if (getppid() != helper->parent || !helper->ranks || helper->phase == FINISHED) {
        quit(helper, "the helper was told to end, or its parent was killed");
    } else if (!helper->is_ending) {
        helper->is_ending = true;
        node_tell(helper->node,
                  json_pack("{ss ss si ss sf}", "type", NODE_FAIL, "reason",
                            failure_reason_name(REASON_NODE), "code", EXIT_GRIDRUN, "message",
                            "its helper was told to end; run the job again, or ask the site what "
                            "happened to that node",
                            "grace", grace));
        if (helper->phase == RUNNING)
            ranks_stop(helper->ranks, is_scheduled ? 0 : SIGTERM, grace);
    }
}

static void clear(struct helper *helper)
{
    struct node *node = helper->node;

    ranks_destroy(helper->ranks);
    for (size_t i = 0; i < helper->program_count; i++)
        program_destroy(helper->programs[i]);
    free(helper->programs);
    files_destroy(node->files);
    head_destroy(helper->head);
    channel_destroy(node->control);
    channel_destroy(node->output);
    http_destroy(node->manager);
    json_decref(node->orders);
    task_destroy(helper->ticker);
    task_destroy(node->advancer);
}

int helper_run(struct node *node)
{
    struct helper helper = {.node = node, .parent = getppid()};
    sigset_t handled;

    node->loop = loop_create();
    node->advancer = task_create(node->loop, advance, &helper);
    helper.ticker = task_create(node->loop, tick, &helper);
    struct task *on_child = task_on_signal(node->loop, SIGCHLD, reap_children, &helper);
    struct task *on_term = task_on_signal(node->loop, SIGTERM, told_to_end, &helper);
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    helper.head = head_connect(node, connected, &helper);
    event_base_dispatch(node->loop);
    /* Our parent passes SIGTERM on, and it must not cut the cleaning up short. */
    sigprocmask(SIG_BLOCK, &handled, NULL);
    clear(&helper);
    task_destroy(on_child);
    task_destroy(on_term);
    event_base_free(node->loop);
    return helper.status;
}
