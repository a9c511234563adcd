#include "gram/manager/nodes.h"

#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "common/rest.h"
#include "gass/spool.h"
#include "gram/backend/backend.h"
#include "gram/manager/fences.h"
#include "gram/manager/launch.h"
#include "gram/manager/slots.h"
#include "gram/manager/staging.h"
#include "gram/node_protocol.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* The back end's command usually knows why a helper went, and ends just after it. */
static const double EXPLANATION_SECONDS = 0.3;
/* How long a helper that was told to stop, or a command that was, may take. */
static const double STOP_SECONDS = 8;
/* Between SIGTERM and SIGKILL, unless the user asks for more. */
static const double GRACE_SECONDS = 1;

struct node {
    struct nodes *nodes;
    size_t index;
    struct channel *control, *output;
    bool connected, ready, is_empty, output_ended, finished;
    unsigned silence;
};

struct nodes {
    struct manager *manager;
    struct allocation allocation;
    struct slots *slots;
    struct node *list;
    size_t count, ready_count, finished_count;
    bool may_prepare, stopping, output_has_gap;
    int stop_signal;
    double grace;
    struct evbuffer *records;
    struct node *vanished; /* the first whose connection broke */
    struct task *reaper, *explainer, *enforcer;
};

static const char *node_name(const struct node *node)
{
    const char *name = node->nodes->allocation.nodes.items[node->index];

    return *name ? name : "(unnamed)";
}

static void tell(struct node *node, json_t *message)
{
    nodes_tell(node->nodes, &node->index, 1, message);
}

void nodes_tell(struct nodes *nodes, const size_t *which, size_t count, json_t *message)
{
    char *text = json_print(message);
    struct frame frame = {.size = (uint32_t)strlen(text)};

    for (size_t i = 0; i < count; i++)
        if (nodes->list[which[i]].control)
            frame_put(nodes->list[which[i]].control->output, frame, text);
    free(text);
    json_decref(message);
}

void nodes_tell_all(struct nodes *nodes, json_t *message)
{
    for (size_t i = 0; i < nodes->count; i++)
        tell(&nodes->list[i], json_incref(message));
    json_decref(message);
}

static void finish_node(struct node *node)
{
    if (node->finished)
        return;
    node->finished = true;
    node->nodes->finished_count++;
    channel_close(node->control);
    channel_close(node->output);
    node->control = node->output = NULL;
    manager_wake(node->nodes->manager);
}

static void abandon_node(struct node *node)
{
    if (node->finished)
        return;
    channel_drop(&node->control);
    channel_drop(&node->output);
    allocation_signal(&node->nodes->allocation, (long)node->index, SIGTERM);
    finish_node(node);
}

static void explain_loss(void *context)
{
    struct nodes *nodes = context;

    manager_fail(nodes->manager, REASON_NODE, EXIT_GRIDRUN,
                 "node %s: the connection to its helper broke", node_name(nodes->vanished));
    abandon_node(nodes->vanished);
}

static void connection_broke(void *context)
{
    struct node *node = context;
    struct nodes *nodes = node->nodes;

    channel_drop(&node->control);
    channel_drop(&node->output);
    if (nodes->stopping) {
        abandon_node(node);
    } else if (!nodes->vanished) {
        nodes->vanished = node;
        task_after(nodes->explainer, EXPLANATION_SECONDS);
    }
}

static void take_ready(struct node *node, json_t *message)
{
    struct nodes *nodes = node->nodes;
    char **name = &nodes->allocation.nodes.items[node->index];
    json_t *problem;
    size_t i;

    if (!**name && json_get_string(message, "host")) {
        free(*name);
        *name = json_get_bytes(message, "host");
    }
    json_array_foreach (json_object_get(message, "problems"), i, problem) {
        size_t subjob = (size_t)json_get_integer(problem, "subjob");
        struct error why;
        error_format(&why, "node %s: %s", node_name(node), json_get_string(problem, "message"));
        if (subjob < nodes->allocation.subjob_count)
            manager_refuse_subjob(nodes->manager, subjob, (int)json_get_integer(problem, "code"),
                                  why.text);
    }
    nodes->ready_count += !node->ready;
    node->ready = true;
    manager_wake(nodes->manager);
}

static void take_message(struct node *node, json_t *message)
{
    struct manager *manager = node->nodes->manager;

    staging_hear_node(manager->staging, node_name(node), message);
    if (event_is(message, NODE_FENCE)) {
        fences_enter(manager->fences, message);
    } else if (event_is(message, NODE_READY)) {
        take_ready(node, message);
    } else if (event_is(message, NODE_FINISHED)) {
        node->is_empty = true;
    } else if (event_is(message, NODE_FAIL)) {
        manager_fail(manager, failure_reason_parse(json_get_string(message, "reason")),
                     (int)json_get_integer(message, "code"), "node %s: %s", node_name(node),
                     json_get_string(message, "message"));
    } else if (event_is(message, NODE_EXIT)) {
        json_object_set_new(message, "site", json_text(manager->config->name));
        json_object_set_new(message, "node", json_text(node_name(node)));
        manager_emit(manager, json_incref(message));
    } else if (event_is(message, NODE_MPI)
               && !job_state_uses_mpi(manager->state, json_get_integer(message, "world"))) {
        manager_emit(manager, json_incref(message));
    }
}

static void finish_if_ended(struct node *node)
{
    if (!node->output_ended || !node->is_empty)
        return;
    if (!node->nodes->manager->ranking && !node->nodes->stopping)
        manager_fail(node->nodes->manager, REASON_NODE, EXIT_GRIDRUN,
                     "node %s: its helper left before the job started", node_name(node));
    finish_node(node);
}

static void control_readable(void *context)
{
    struct node *node = context;
    struct frame frame;

    while (frame_take(node->control, &frame)) {
        json_t *message = frame_take_json(node->control, &frame);
        node->silence = 0;
        take_message(node, message);
        json_decref(message);
    }
    finish_if_ended(node);
}

/* After a failure the rest is dropped, so that what the user gets has no piece missing within it.
 */
static void spool_records(struct nodes *nodes)
{
    size_t size = evbuffer_get_length(nodes->records);
    struct error err;

    if (nodes->output_has_gap) {
        evbuffer_drain(nodes->records, size);
    } else if (spool_append(nodes->manager->output, nodes->records, size, &err) < 0) {
        nodes->output_has_gap = true;
        manager_fail(nodes->manager, REASON_SITE, EXIT_GRIDRUN,
                     "%s; the output is cut short, so ask the site to make room", err.text);
    }
}

/* Whole records only, since all nodes write to one spool. */
static void output_readable(void *context)
{
    struct node *node = context;
    struct manager *manager = node->nodes->manager;
    struct evbuffer *records = node->nodes->records;
    struct frame frame;

    while (spool_has_room(manager->output) && frame_peek(node->output, &frame)) {
        do
            evbuffer_remove_buffer(node->output->input, records, FRAME_HEADER_SIZE + frame.size);
        while (evbuffer_get_length(records) < SPOOL_LEAD / 8 && frame_peek(node->output, &frame));
        staging_divert_output(manager->staging, records);
        spool_records(node->nodes);
    }
    node->output_ended = channel_is_exhausted(node->output);
    finish_if_ended(node);
}

void nodes_resume_output(struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->list[i].output && evbuffer_get_length(nodes->list[i].output->input))
            channel_reread(nodes->list[i].output);
}

/* Returns NULL, having refused the stream, if the node has no more part in the job. */
static struct node *accept_stream(struct nodes *nodes, size_t index, struct channel *stream)
{
    if (index >= nodes->count || nodes->list[index].finished) {
        rest_refuse(stream, 410, "the job has ended");
        return NULL;
    }
    rest_accept(stream);
    return &nodes->list[index];
}

void nodes_connect_control(struct nodes *nodes, size_t index, struct channel *stream)
{
    static const struct channel_handlers handlers = {control_readable, NULL, connection_broke};
    struct node *node = accept_stream(nodes, index, stream);

    if (!node)
        return;
    channel_destroy(node->control);
    node->control = stream;
    node->connected = true;
    channel_watch(stream, &handlers, node);
    if (nodes->may_prepare)
        tell(node, slots_prepare_message(nodes->slots, index));
}

void nodes_connect_output(struct nodes *nodes, size_t index, struct channel *stream)
{
    static const struct channel_handlers handlers = {output_readable, NULL, connection_broke};
    struct node *node = accept_stream(nodes, index, stream);

    if (!node)
        return;
    channel_destroy(node->output);
    node->output = stream;
    channel_watch(stream, &handlers, node);
}

void nodes_connect_slot(struct nodes *nodes, size_t slot, int socket)
{
    slots_connect(nodes->slots, slot, socket);
    manager_wake(nodes->manager);
}

void nodes_lose(struct nodes *nodes, long index, const char *why)
{
    for (size_t i = 0; i < nodes->count; i++) {
        struct node *node = &nodes->list[i];
        if (node->finished || (index != ALLOCATION_ALL_NODES && i != (size_t)index))
            continue;
        if (!nodes->stopping)
            manager_fail(nodes->manager, REASON_NODE, EXIT_GRIDRUN, "node %s %s: %s",
                         node_name(node), node->connected ? "was lost" : "cannot be used", why);
        abandon_node(node);
    }
}

static void reap_commands(void *context)
{
    struct nodes *nodes = context;
    bool had_commands = nodes->allocation.commands_running;
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        allocation_reap(&nodes->allocation, pid, status);
    /* With both its processes gone, the local helper's ranks have come to us. */
    if (had_commands && !nodes->allocation.commands_running && nodes->count
        && nodes->allocation.service->backend->is_local)
        process_kill_descendants();
    manager_wake(nodes->manager);
}

void nodes_launch(struct nodes *nodes)
{
    launch_begin(nodes->manager->launch);
}

struct slots *nodes_take_placement(struct nodes *nodes)
{
    if (nodes->stopping)
        return NULL;
    nodes->count = nodes->allocation.nodes.count;
    nodes->list = xcalloc(nodes->count, sizeof *nodes->list);
    for (size_t i = 0; i < nodes->count; i++)
        nodes->list[i] = (struct node){.nodes = nodes, .index = i};
    nodes->slots = slots_create(nodes->manager, &nodes->allocation);
    return nodes->slots;
}

void nodes_prepare(struct nodes *nodes)
{
    nodes->may_prepare = true;
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->list[i].control)
            tell(&nodes->list[i], slots_prepare_message(nodes->slots, i));
}

bool nodes_are_ready(const struct nodes *nodes)
{
    return nodes->slots && nodes->ready_count == nodes->count && slots_are_connected(nodes->slots);
}

json_t *nodes_describe(const struct nodes *nodes)
{
    json_t *names = json_array(), *placement = json_array();

    for (size_t i = 0; i < nodes->count; i++)
        json_array_append_new(names, json_text(node_name(&nodes->list[i])));
    for (size_t i = 0; i < nodes->allocation.run_count; i++) {
        const struct rank_run *run = &nodes->allocation.runs[i];
        json_array_append_new(placement,
                              json_pack("[iii]", (int)run->subjob, (int)run->node, run->count));
    }
    return json_pack("{so so so}", "nodes", names, "placement", placement, "note",
                     json_text(nodes->allocation.note));
}

void nodes_start(struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        tell(&nodes->list[i], slots_start_node(nodes->slots, i));
    launch_note_start(nodes->manager->launch);
}

void nodes_signal(struct nodes *nodes, int signal)
{
    for (size_t i = 0; i < nodes->count; i++)
        tell(&nodes->list[i], json_pack("{ss si}", "type", NODE_SIGNAL, "number", signal));
}

/* First the helpers' time is up, and then that of the commands which that told to end. */
static void enforce_stop(void *context)
{
    struct nodes *nodes = context;

    if (nodes_have_finished(nodes))
        allocation_signal(&nodes->allocation, ALLOCATION_ALL_NODES, SIGKILL);
    for (size_t i = 0; i < nodes->count; i++)
        if (!staging_has_node(nodes->manager->staging, i))
            abandon_node(&nodes->list[i]);
    task_after(nodes->enforcer, STOP_SECONDS);
}

void nodes_allow_grace(struct nodes *nodes, int signal, double seconds)
{
    nodes->stop_signal = signal ? signal : SIGTERM;
    nodes->grace = seconds;
}

static void begin_stopping(struct nodes *nodes)
{
    nodes->stopping = true;
    task_cancel(nodes->explainer);
    for (size_t i = 0; i < nodes->count; i++) {
        if (nodes->list[i].control)
            tell(&nodes->list[i], json_pack("{ss si sf}", "type", NODE_STOP, "number",
                                            nodes->stop_signal, "grace", nodes->grace));
        else
            abandon_node(&nodes->list[i]);
    }
    task_after(nodes->enforcer, nodes->grace + STOP_SECONDS);
}

void nodes_stop(struct nodes *nodes)
{
    if (!nodes->stopping)
        begin_stopping(nodes);
    if (nodes_have_finished(nodes))
        launch_release(nodes->manager->launch);
}

bool nodes_have_finished(const struct nodes *nodes)
{
    return nodes->finished_count == nodes->count;
}

size_t nodes_count(const struct nodes *nodes)
{
    return nodes->count;
}

const char *nodes_name(const struct nodes *nodes, size_t node)
{
    return node_name(&nodes->list[node]);
}

bool nodes_one_has_finished(const struct nodes *nodes, size_t node)
{
    return nodes->list[node].finished;
}

bool nodes_are_released(const struct nodes *nodes)
{
    return nodes->allocation.commands_running == 0;
}

void nodes_tick(struct nodes *nodes)
{
    double lease = nodes->manager->plan->lease;

    for (size_t i = 0; i < nodes->count; i++) {
        struct node *node = &nodes->list[i];
        if (!node->control)
            continue;
        tell(node, event_create(NODE_BEAT, NULL));
        if (++node->silence <= lease + 1)
            continue;
        manager_fail(nodes->manager, REASON_NODE, EXIT_GRIDRUN, "node %s has been silent for %s",
                     node_name(node), duration_format(lease).text);
        abandon_node(node);
    }
}

struct nodes *nodes_create(struct manager *manager)
{
    struct nodes *nodes = xcalloc(1, sizeof *nodes);

    nodes->manager = manager;
    manager->launch = launch_create(manager, &nodes->allocation);
    nodes_allow_grace(nodes, SIGTERM, GRACE_SECONDS);
    nodes->records = xcheck(evbuffer_new());
    nodes->reaper = task_on_signal(manager->loop, SIGCHLD, reap_commands, nodes);
    nodes->explainer = task_create(manager->loop, explain_loss, nodes);
    nodes->enforcer = task_create(manager->loop, enforce_stop, nodes);
    return nodes;
}

void nodes_destroy(struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        abandon_node(&nodes->list[i]);
    slots_destroy(nodes->slots);
    launch_destroy(nodes->manager->launch);
    allocation_clear(&nodes->allocation);
    evbuffer_free(nodes->records);
    task_destroy(nodes->reaper);
    task_destroy(nodes->explainer);
    task_destroy(nodes->enforcer);
    free(nodes->list);
    free(nodes);
}
