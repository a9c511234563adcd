/* What the helpers send: their messages, and the ranks' output. */
#include "common/json.h"
#include "common/rest.h"
#include "gass/spool.h"
#include "gram/manager/nodes/fences.h"
#include "gram/manager/nodes/nodes_context.h"
#include "gram/manager/nodes/slots.h"
#include "gram/manager/staging/staging.h"
#include "gram/node_protocol.h"

#include <stdlib.h>

/* The back end's command usually knows why a helper went, and ends just after it. */
static const double EXPLANATION_SECONDS = 0.3;

static void connection_broke(void *context)
{
    struct node_link *node = context;
    struct nodes *nodes = node->nodes;

    channel_drop(&node->control);
    channel_drop(&node->output);
    if (nodes->stopping) {
        helper_abandon(node);
    } else if (!nodes->vanished) {
        nodes->vanished = node;
        task_after(nodes->explainer, EXPLANATION_SECONDS);
    }
}

static void take_ready(struct node_link *node, json_t *message)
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
        error_format(&why, "node %s: %s", helper_name(node), json_get_string(problem, "message"));
        if (subjob < nodes->allocation.subjob_count)
            manager_refuse_subjob(nodes->manager, subjob, (int)json_get_integer(problem, "code"),
                                  why.text);
    }
    nodes->ready_count += !node->ready;
    node->ready = true;
    manager_wake(nodes->manager);
}

static void take_message(struct node_link *node, json_t *message)
{
    struct manager *manager = node->nodes->manager;

    staging_hear_node(manager->staging, node->index, message);
    if (event_is(message, NODE_FENCE)) {
        fences_enter(manager->fences, message);
    } else if (event_is(message, NODE_READY)) {
        take_ready(node, message);
    } else if (event_is(message, NODE_FINISHED)) {
        node->is_empty = true;
    } else if (event_is(message, NODE_FAIL)) {
        nodes_extend_grace(node->nodes, json_number_value(json_object_get(message, "grace")));
        manager_fail(manager, failure_reason_parse(json_get_string(message, "reason")),
                     (int)json_get_integer(message, "code"), "node %s: %s", helper_name(node),
                     json_get_string(message, "message"));
    } else if (event_is(message, NODE_EXIT)) {
        json_object_set_new(message, "site", json_text(manager->config->name));
        json_object_set_new(message, "node", json_text(helper_name(node)));
        manager_emit(manager, json_incref(message));
    } else if (event_is(message, NODE_MPI)
               && !job_state_uses_mpi(manager->state, json_get_integer(message, "world"))) {
        manager_emit(manager, json_incref(message));
    }
}

static void finish_if_ended(struct node_link *node)
{
    if (!node->output_ended || !node->is_empty)
        return;
    if (!node->nodes->manager->ranking && !node->nodes->stopping)
        manager_fail(node->nodes->manager, REASON_NODE, EXIT_GRIDRUN,
                     "node %s: its helper left before the job started", helper_name(node));
    helper_finish(node);
}

static void control_readable(void *context)
{
    struct node_link *node = context;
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
    struct node_link *node = context;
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
static struct node_link *accept_stream(struct nodes *nodes, size_t index, struct channel *stream)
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
    struct node_link *node = accept_stream(nodes, index, stream);

    if (!node)
        return;
    channel_destroy(node->control);
    node->control = stream;
    node->connected = true;
    channel_watch(stream, &handlers, node);
    if (nodes->may_prepare)
        helper_tell(node, slots_prepare_message(nodes->slots, index));
}

void nodes_connect_output(struct nodes *nodes, size_t index, struct channel *stream)
{
    static const struct channel_handlers handlers = {output_readable, NULL, connection_broke};
    struct node_link *node = accept_stream(nodes, index, stream);

    if (!node)
        return;
    channel_destroy(node->output);
    node->output = stream;
    channel_watch(stream, &handlers, node);
}
