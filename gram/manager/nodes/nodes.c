#include "gram/manager/nodes/nodes.h"

#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "gram/backend/backend.h"
#include "gram/manager/nodes/backend_driver.h"
#include "gram/manager/nodes/nodes_context.h"
#include "gram/manager/nodes/slots.h"
#include "gram/manager/staging/staging.h"
#include "gram/node_protocol.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* How long a helper that was told to stop, or a command that was, may take. */
static const double STOP_SECONDS = 8;
/* Between SIGTERM and SIGKILL, unless the user asks for more. */
static const double GRACE_SECONDS = 1;

const char *helper_name(const struct node_link *node)
{
    const char *name = node->nodes->allocation.nodes.items[node->index];

    return *name ? name : "(unnamed)";
}

void helper_tell(struct node_link *node, json_t *message)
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
        helper_tell(&nodes->list[i], json_incref(message));
    json_decref(message);
}

void helper_finish(struct node_link *node)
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

void helper_abandon(struct node_link *node)
{
    if (node->finished)
        return;
    channel_drop(&node->control);
    channel_drop(&node->output);
    allocation_signal(&node->nodes->allocation, (long)node->index, SIGTERM);
    helper_finish(node);
}

static void explain_loss(void *context)
{
    struct nodes *nodes = context;

    manager_fail(nodes->manager, REASON_NODE, EXIT_GRIDRUN,
                 "node %s: the connection to its helper broke; run the job again, or ask the site "
                 "to check that node",
                 helper_name(nodes->vanished));
    helper_abandon(nodes->vanished);
}

void nodes_connect_slot(struct nodes *nodes, size_t slot, int socket)
{
    slots_connect(nodes->slots, slot, socket);
    manager_wake(nodes->manager);
}

void nodes_lose(struct nodes *nodes, long index, const char *why)
{
    for (size_t i = 0; i < nodes->count; i++) {
        struct node_link *node = &nodes->list[i];
        if (node->finished || (index != ALLOCATION_ALL_NODES && i != (size_t)index))
            continue;
        if (!nodes->stopping)
            manager_fail(nodes->manager, REASON_NODE, EXIT_GRIDRUN, "node %s %s: %s",
                         helper_name(node), node->connected ? "was lost" : "cannot be used", why);
        /* A scheduler that ends the job leaves the helpers some time, in which outputs can come. */
        if (index != ALLOCATION_ALL_NODES || !node->control)
            helper_abandon(node);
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
        && backend_is_local(nodes->allocation.service->backend))
        process_kill_descendants();
    manager_wake(nodes->manager);
}

void nodes_launch(struct nodes *nodes)
{
    driver_begin(nodes->manager->driver);
}

struct slots *nodes_take_placement(struct nodes *nodes)
{
    if (nodes->stopping)
        return NULL;
    nodes->count = nodes->allocation.nodes.count;
    nodes->list = xcalloc(nodes->count, sizeof *nodes->list);
    for (size_t i = 0; i < nodes->count; i++)
        nodes->list[i] = (struct node_link){.nodes = nodes, .index = i};
    nodes->slots = slots_create(nodes->manager, &nodes->allocation);
    return nodes->slots;
}

void nodes_prepare(struct nodes *nodes)
{
    nodes->may_prepare = true;
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->list[i].control)
            helper_tell(&nodes->list[i], slots_prepare_message(nodes->slots, i));
}

bool nodes_are_ready(const struct nodes *nodes)
{
    return nodes->slots && nodes->ready_count == nodes->count && slots_are_connected(nodes->slots);
}

json_t *nodes_describe(const struct nodes *nodes)
{
    json_t *names = json_array(), *placement = json_array();

    for (size_t i = 0; i < nodes->count; i++)
        json_array_append_new(names, json_text(helper_name(&nodes->list[i])));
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
        helper_tell(&nodes->list[i], slots_start_node(nodes->slots, i));
    driver_note_start(nodes->manager->driver);
}

void nodes_signal(struct nodes *nodes, int signal)
{
    nodes_tell_all(nodes, json_pack("{ss si}", "type", NODE_SIGNAL, "number", signal));
}

/* First the helpers' time is up, and then that of the commands which that told to end. */
static void enforce_stop(void *context)
{
    struct nodes *nodes = context;

    if (nodes_have_finished(nodes))
        allocation_signal(&nodes->allocation, ALLOCATION_ALL_NODES, SIGKILL);
    for (size_t i = 0; i < nodes->count; i++)
        if (!staging_has_node(nodes->manager->staging, i))
            helper_abandon(&nodes->list[i]);
    task_after(nodes->enforcer, STOP_SECONDS);
}

void nodes_allow_grace(struct nodes *nodes, int signal, double seconds)
{
    nodes->stop_signal = signal ? signal : SIGTERM;
    nodes->grace = seconds;
}

void nodes_extend_grace(struct nodes *nodes, double seconds)
{
    if (seconds <= nodes->grace)
        return;
    nodes->grace = seconds;
    if (nodes->stopping)
        task_after(nodes->enforcer, seconds + STOP_SECONDS);
}

static void begin_stopping(struct nodes *nodes)
{
    nodes->stopping = true;
    task_cancel(nodes->explainer);
    for (size_t i = 0; i < nodes->count; i++) {
        if (nodes->list[i].control)
            helper_tell(&nodes->list[i], json_pack("{ss si sf}", "type", NODE_STOP, "number",
                                                   nodes->stop_signal, "grace", nodes->grace));
        else
            helper_abandon(&nodes->list[i]);
    }
    task_after(nodes->enforcer, nodes->grace + STOP_SECONDS);
}

void nodes_stop(struct nodes *nodes)
{
    if (!nodes->stopping)
        begin_stopping(nodes);
    if (nodes_have_finished(nodes))
        driver_release(nodes->manager->driver);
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
    return helper_name(&nodes->list[node]);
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
        struct node_link *node = &nodes->list[i];
        if (!node->control)
            continue;
        helper_tell(node, event_create(NODE_BEAT, NULL));
        if (++node->silence <= lease + 1)
            continue;
        manager_fail(nodes->manager, REASON_NODE, EXIT_GRIDRUN,
                     "node %s has been silent for %s; ask the site to check that node",
                     helper_name(node), duration_format(lease).text);
        helper_abandon(node);
    }
}

struct nodes *nodes_create(struct manager *manager)
{
    struct nodes *nodes = xcalloc(1, sizeof *nodes);

    nodes->manager = manager;
    manager->driver = driver_create(manager, &nodes->allocation);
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
        helper_abandon(&nodes->list[i]);
    slots_destroy(nodes->slots);
    driver_destroy(nodes->manager->driver);
    allocation_clear(&nodes->allocation);
    evbuffer_free(nodes->records);
    task_destroy(nodes->reaper);
    task_destroy(nodes->explainer);
    task_destroy(nodes->enforcer);
    free(nodes->list);
    free(nodes);
}
