#include "gram/node/pmi/world.h"

#include "common/json.h"
#include "common/memory.h"
#include "gram/fence_puts.h"
#include "gram/node/pages.h"
#include "gram/node_protocol.h"

#include <unistd.h>

static void began(void *context)
{
    struct node_world *world = context;

    node_tell(world->node, json_pack("{ss si}", "type", NODE_MPI, "world", world->first));
}

static void send_to_manager(void *context, json_t *message)
{
    node_tell(context, message);
}

static void fence(void *context, json_t *puts, bool last)
{
    struct node_world *world = context;

    puts_send(puts,
              json_pack("{ss si sb}", "type", NODE_FENCE, "world", world->first, "last", last),
              send_to_manager, world->node);
}

static void refused(void *context, const char *why)
{
    struct node_world *world = context;

    node_fail(world->node, REASON_SITE, EXIT_GRIDRUN, "%s", why);
}

void node_world_init(struct node_world *world, struct node *node, const json_t *description,
                     void (*aborted)(void *rank, int code))
{
    *world = (struct node_world){
        .node = node,
        .first = (uint32_t)json_get_integer(description, "first"),
        .size = (uint32_t)json_get_integer(description, "size"),
        .routed = json_get_flag(description, "routed"),
        .handlers = {began, fence, refused, aborted},
    };
    char *name = xasprintf("gridrun_%s_%u", json_get_string(node->orders, "job_id"), world->first);
    struct pmi_settings settings = {name, json_get_string(description, "mapping"), world->size,
                                    world->routed};
    world->pmi = pmi_server_create(node->loop, &settings, &world->handlers, world);
    free(name);
    world->layout = layout_create(description, node->orders, &world->layout_fd);
    if (!world->layout)
        node_fail(node, REASON_NODE, EXIT_GRIDRUN, "cannot share memory with the ranks: %m");
}

void node_world_hear(struct node_world *world, const json_t *message)
{
    long round_trip = json_get_integer(message, "round_trip");

    if (json_get_integer(message, "world") != world->first)
        return;
    /* Every rank of the job is in the barrier, so all see the value change at the same point. */
    if (world->layout && round_trip)
        world->layout->round_trip_us = (uint32_t)round_trip;
    pmi_server_hear(world->pmi, json_object_get(message, "puts"),
                    json_get_flag(message, "complete"));
}

void node_world_clear(struct node_world *world)
{
    pmi_server_destroy(world->pmi);
    layout_destroy(world->layout, world->size);
    if (world->layout_fd >= 0)
        close(world->layout_fd);
}
