#include "gram/node/pmi/world.h"

#include "common/util/memory.h"
#include "gram/fence_puts.h"
#include "gram/node/rank_pages.h"
#include "gram/node_protocol.h"

#include <unistd.h>

static void began(void *context)
{
    struct node_world *world = context;

    node_tell(world->node, MESSAGE(event_mpi, world->first));
}

static void send_puts(void *context, json_t *puts, bool complete)
{
    struct node_world *world = context;

    node_tell(world->node,
              MESSAGE(node_fence, world->first, puts, complete, world->is_last_fence, 0));
}

static void fence(void *context, json_t *puts, bool last)
{
    ((struct node_world *)context)->is_last_fence = last;
    puts_send(puts, send_puts, context);
}

static void refused(void *context, const char *why)
{
    struct node_world *world = context;

    node_fail(world->node, REASON_SITE, EXIT_GRIDRUN, "%s", why);
}

void node_world_init(struct node_world *world, struct node *node,
                     const struct world_layout *description, void (*aborted)(void *rank, int code))
{
    *world = (struct node_world){
        .node = node,
        .first = description->first,
        .size = description->size,
        .routed = description->routed,
        .handlers = {began, fence, refused, aborted},
    };
    char *name = xasprintf("gridrun_%s_%u", node->orders->job_id, world->first);
    struct pmi_settings settings = {name, description->mapping, world->size, world->routed};
    world->pmi = pmi_server_create(node->loop, &settings, &world->handlers, world);
    free(name);
    world->layout = layout_create(description, node->orders, &world->layout_fd);
    if (!world->layout)
        node_fail(node, REASON_NODE, EXIT_GRIDRUN, "cannot share memory with the ranks: %m");
}

void node_world_hear(struct node_world *world, const struct node_fence *message)
{
    long round_trip = message->round_trip;

    if (message->world != world->first)
        return;
    /* Every rank of the job is in the barrier, so all see the value change at the same point. */
    if (world->layout && round_trip)
        world->layout->round_trip_us = (uint32_t)round_trip;
    pmi_server_hear(world->pmi, message->puts, message->complete);
}

void node_world_clear(struct node_world *world)
{
    pmi_server_destroy(world->pmi);
    layout_destroy(world->layout, world->size);
    if (world->layout_fd >= 0)
        close(world->layout_fd);
}
