/* Every rank runs on the agent's own host. */
#include "gram/backend/allocate/allocator.h"

static int check_layout(const struct subjob *subjob, struct error *err)
{
    const struct resources *asked = &subjob->resources;

    if (asked->node_count > 1)
        return error_set(err,
                         "the job asks for %ld nodes, and this service runs everything on one; "
                         "drop hostCount, or use another service",
                         asked->node_count);
    if (asked->ranks_per_node && subjob->count > asked->ranks_per_node)
        return error_set(err,
                         "the job asks for %ld ranks at %ld a node, and this service runs "
                         "everything on one; drop -ppn, or use another service",
                         subjob->count, asked->ranks_per_node);
    return 0;
}

static int place(struct allocation *allocation, struct error *err)
{
    size_t node = allocation_add_node(allocation, "");

    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct subjob *subjob = &allocation->subjobs[i];
        /* With --local everything runs on one host, whatever layout the job asks for. */
        if (!allocation->throwaway && check_layout(subjob, err) < 0)
            return -1;
        if (subjob->count)
            allocation_place(allocation, i, node, (uint32_t)subjob->count);
    }
    return 0;
}

const struct allocator this_host_allocator = {.place = place};
