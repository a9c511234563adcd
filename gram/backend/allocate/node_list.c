/* Ranks fill the fixed list of nodes that agent.conf gives. */
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/allocate/placement.h"

static int place(struct allocation *allocation, struct error *err)
{
    const struct service *service = allocation->service;

    return placement_fill(allocation, service->nodes, service->node_count, SLOT_IS_CPU, err);
}

const struct allocator node_list_allocator = {.place = place};
