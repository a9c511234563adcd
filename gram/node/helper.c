#include "gram/node/helper.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gram/node/carrier.h"
#include "gram/node/head_connection.h"
#include "gram/node/node_files.h"
#include "gram/node/program.h"
#include "gram/node/ranks.h"
#include "gram/node_protocol.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const double GRACE_SECONDS = 1;
/* Once told to end, we wait no longer than this for a manager that is silent. */
static const double LAST_PATIENCE_SECONDS = 5;

enum phase { CONNECTING, PREPARING, READY, STARTING, RUNNING, STOPPED, FINISHED };

struct helper {
    struct node *node;
    enum phase phase;
    struct node_prepare orders;
    struct node_start start;
    struct carrier *carrier; /* nullptr unless a world is carried */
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

static size_t count_ranks(const struct helper *helper)
{
    size_t ranks = 0;

    for (size_t i = 0; i < helper->orders.run_count; i++)
        ranks += helper->orders.runs[i].count;
    return ranks;
}

static void report_carrier(const struct helper *helper, struct node_ready *ready)
{
    struct node_carrier *carrier = ARRAY_APPEND(ready->carriers, ready->carrier_count);
    struct error err;

    *carrier = carrier_describe();
    if (helper_need_fds(count_ranks(helper), true, &err) < 0)
        carrier->obstacle = xstrdup(err.text);
}

static void report_ready(struct helper *helper)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct node_ready ready = {.host = host};

    for (size_t i = 0; i < helper->program_count; i++)
        program_report(helper->programs[i], &ready);
    files_list_outputs(helper->node->files, &ready);
    if (helper->orders.inspects_mpi)
        report_carrier(helper, &ready);
    gethostname(host, sizeof host);
    node_tell(helper->node, MESSAGE_OF(node_ready, &ready));
    strv_clear(&ready.mpis);
    free(ready.problems);
    free(ready.outputs);
    free(ready.libraries);
    if (ready.carriers)
        CLEAR(node_carrier, ready.carriers);
    free(ready.carriers);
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
    node_tell(helper->node, MESSAGE(node_beat, .finished = true));
    helper->phase = FINISHED;
}

static void create_programs(struct helper *helper)
{
    for (size_t i = helper->program_count; i < helper->orders.program_count; i++)
        *ARRAY_APPEND(helper->programs, helper->program_count) =
            program_create(helper->node, &helper->orders.programs[i]);
}

static void start_ranks(struct helper *helper)
{
    const char *carrier = helper->carrier ? carrier_path(helper->carrier) : nullptr;

    if (helper->carrier && !carrier)
        return;
    helper->phase = RUNNING;
    files_note_inputs(helper->node->files);
    helper->ranks = ranks_start(helper->node, &helper->start, helper->programs,
                                helper->program_count, helper->head, carrier);
}

static void advance(void *context)
{
    struct helper *helper = context;

    if (helper->phase == PREPARING && files_have_arrived(helper->node->files))
        create_programs(helper);
    if (helper->phase == PREPARING && is_prepared(helper))
        report_ready(helper);
    if (helper->phase == STARTING)
        start_ranks(helper);
    if (helper->phase == RUNNING && ranks_have_finished(helper->ranks))
        helper->phase = STOPPED;
    if (helper->phase == STOPPED && files_finish(helper->node->files, helper->ranks))
        finish(helper);
}

int helper_need_fds(size_t ranks, bool may_carry, struct error *err)
{
    enum { BASE = 40, PER_RANK = 4, PER_CARRIED_RANK = 5 };

    if (process_need_fds(BASE + (may_carry ? PER_CARRIED_RANK : PER_RANK) * ranks, err) == 0)
        return 0;
    return error_set(err, "the helper %s; %shave the limit raised", err->text,
                     ranks ? "ask for fewer ranks on a node, or " : "");
}

static int prepare(struct helper *helper, const json_t *message, struct error *err)
{
    if (helper->phase != CONNECTING)
        return 0;
    if (DECODE(node_prepare, message, &helper->orders, err) < 0)
        return -1;
    /* Checked before the barrier, so that no rank starts unless all can. */
    if (helper_need_fds(count_ranks(helper), helper->orders.must_carry, err) < 0)
        return -1;
    helper->node->orders = &helper->orders;
    helper->phase = PREPARING;
    head_connect_slots(helper->head);
    helper->node->files = files_create(helper->node);
    return 0;
}

/* Takes what the message holds. */
static void start(struct helper *helper, struct node_start *message)
{
    if (helper->phase != READY)
        return;
    helper->phase = STARTING;
    helper->start = *message;
    *message = (struct node_start){};
    for (size_t i = 0; i < helper->start.world_count && !helper->carrier; i++)
        if (helper->start.worlds[i].mode != MPI_MODE_DIRECT)
            helper->carrier = carrier_obtain(helper->node, helper->start.carrier);
    start_ranks(helper);
}

static void stop(struct helper *helper, const struct node_stop *message)
{
    if (helper->phase < RUNNING)
        helper->phase = STOPPED;
    else if (helper->phase == RUNNING)
        ranks_stop(helper->ranks, message);
}

/* Other nodes can decide it while this one still waits for its carrier. */
static void take_mode(struct helper *helper, const struct node_mode *message)
{
    if (helper->phase == RUNNING)
        ranks_hear_mode(helper->ranks, message);
    for (size_t i = 0; helper->phase == STARTING && i < helper->start.world_count; i++)
        if (helper->start.worlds[i].first == message->world)
            helper->start.worlds[i].mode = message->carried ? MPI_MODE_CARRIED : MPI_MODE_DIRECT;
}

static int take_message(struct helper *helper, const json_t *json, struct error *err)
{
    static const struct schema *const known[] = {
        &node_start_schema,  &node_stop_schema, &node_fence_schema, &node_proxy_schema,
        &node_signal_schema, &node_beat_schema, &node_mode_schema,  nullptr};
    union {
        struct node_start start;
        struct node_stop stop;
        struct node_fence fence;
        struct node_proxy proxy;
        struct node_signal signal;
        struct node_beat beat;
        struct node_mode mode;
    } message;
    const struct schema *type;

    if (MESSAGE_IS(node_prepare, json))
        return prepare(helper, json, err);
    if (schema_decode_any(known, json, &type, &message, err) < 0)
        return -1;
    if (type == &node_start_schema)
        start(helper, &message.start);
    else if (type == &node_stop_schema)
        stop(helper, &message.stop);
    else if (type == &node_mode_schema)
        take_mode(helper, &message.mode);
    else if (type == &node_fence_schema && helper->phase == RUNNING)
        ranks_hear_fence(helper->ranks, &message.fence);
    else if (type == &node_beat_schema && helper->phase == RUNNING)
        ranks_hear_rate(helper->ranks, message.beat.wan_rate);
    else if (type == &node_proxy_schema && helper->phase == RUNNING)
        ranks_write_proxy(helper->node, message.proxy.proxy);
    else if (type == &node_signal_schema && helper->phase == RUNNING && message.signal.is_warning)
        ranks_warn(helper->ranks, message.signal.number);
    else if (type == &node_signal_schema && helper->phase == RUNNING)
        ranks_signal(helper->ranks, message.signal.number);
    schema_clear(type, &message);
    return 0;
}

static void control_readable(void *context)
{
    struct helper *helper = context;
    struct channel *control = helper->node->control;
    struct frame frame;
    struct error err;

    while (http_status(control) == 200 && frame_take(control, &frame)) {
        json_t *message = frame_take_json(control, &frame);
        helper->silence = 0;
        if (take_message(helper, message, &err) < 0)
            node_fail(helper->node, REASON_NODE, EXIT_GRIDRUN, "%s", err.text);
        json_decref(message);
    }
    node_wake(helper->node);
    if (control->input_ended || control->failure)
        quit(helper, "the job's manager has gone");
}

static void manager_left(void *context, const char *)
{
    quit(context, "the job's manager has gone");
}

static void connected(void *context, struct channel *channel, const char *why)
{
    static const struct http_handlers connection_handlers = {nullptr, manager_left};
    static const struct channel_handlers handlers = {control_readable, nullptr, control_readable};
    struct helper *helper = context;
    struct node *node = helper->node;

    if (!channel) {
        quit(helper, why);
        return;
    }
    node->manager = http_open(channel, &connection_handlers, helper);
    node->control = rest_open(node->manager, "POST", "/nodes/%ld/control", node->index);
    node->output = rest_open(node->manager, "POST", "/nodes/%ld/output", node->index);
    channel_watch(node->control, &handlers, helper);
    task_after(helper->ticker, 1);
}

static void tick(void *context)
{
    struct helper *helper = context;

    task_after(helper->ticker, 1);
    node_tell(helper->node, MESSAGE(node_beat, .finished = helper->phase == FINISHED));
    if (++helper->silence > helper->node->config->lease + 1)
        quit(helper, "the job's manager has been silent for the whole lease");
    else if (helper->is_ending && helper->silence > LAST_PATIENCE_SECONDS)
        quit(helper, "the helper was told to end");
}

static void reap_children(void *context)
{
    struct helper *helper = context;
    int status;

    for (pid_t pid; (pid = subprocess_reap(&status));) {
        if (helper->ranks)
            ranks_reap(helper->ranks, pid, status);
        for (size_t i = 0; i < helper->program_count; i++)
            program_reap(helper->programs[i], pid, status);
    }
    node_wake(helper->node);
}

/* A scheduler signals the ranks itself, and a second SIGTERM could cut their handlers short. But
 * ranks that expect another signal were shielded from it (gram/node/term_shield.h). */
static void stop_unasked(struct helper *helper, double grace)
{
    bool is_scheduled = helper->node->config->scheduled;
    int warning = is_scheduled ? helper->orders.warning : 0;
    struct node_stop stop = {.number = is_scheduled ? 0 : SIGTERM, .grace = grace};

    if (warning)
        node_tell(helper->node, MESSAGE(event_warning, sigabbrev_np(warning)));
    if (warning && warning != SIGTERM) {
        ranks_warn(helper->ranks, warning);
        stop = (struct node_stop){SIGTERM, grace, helper->orders.respite};
    }
    ranks_stop(helper->ranks, &stop);
}

static void told_to_end(void *context)
{
    struct helper *helper = context;

    if (getppid() != helper->parent || !helper->ranks || helper->phase == FINISHED) {
        quit(helper, "the helper was told to end, or its parent was killed");
    } else if (!helper->is_ending) {
        helper->is_ending = true;
        struct event_fail failure = event_fail_of(REASON_NODE, EXIT_GRIDRUN,
                                                  "its helper was told to end; run the job again, "
                                                  "or ask the site what happened to that node");
        failure.grace = helper->node->config->scheduled ? helper->orders.grace : GRACE_SECONDS;
        if (helper->phase == RUNNING)
            stop_unasked(helper, failure.grace);
        node_tell(helper->node, MESSAGE_OF(event_fail, &failure));
    }
}

static void clear(struct helper *helper)
{
    struct node *node = helper->node;

    ranks_destroy(helper->ranks);
    carrier_destroy(helper->carrier);
    CLEAR(node_start, &helper->start);
    for (size_t i = 0; i < helper->program_count; i++)
        program_destroy(helper->programs[i]);
    free(helper->programs);
    files_destroy(node->files);
    head_destroy(helper->head);
    channel_destroy(node->control);
    channel_destroy(node->output);
    http_destroy(node->manager);
    CLEAR(node_prepare, &helper->orders);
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
    sigprocmask(SIG_UNBLOCK, &handled, nullptr);
    helper.head = head_connect(node, connected, &helper);
    event_base_dispatch(node->loop);
    /* Our parent passes SIGTERM on, and it must not cut the cleaning up short. */
    sigprocmask(SIG_BLOCK, &handled, nullptr);
    clear(&helper);
    task_destroy(on_child);
    task_destroy(on_term);
    event_base_free(node->loop);
    return helper.status;
}
