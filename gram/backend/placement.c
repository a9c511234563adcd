#include "gram/backend/placement.h"

#include "common/memory.h"

#include <sys/param.h>

struct filling {
    struct allocation *allocation;
    const struct service_node *nodes;
    size_t node_count;
    enum slot_kind kind;
    /* By node: the slots that are taken and, if any are, its number in the allocation. */
    long *used;
    size_t *numbers;
};

long placement_ranks_per_node(const struct subjob *subjob)
{
    const struct resources *asked = &subjob->resources;
    long even_share = asked->node_count ? howmany(subjob->count, asked->node_count) : 0;

    if (even_share && asked->ranks_per_node)
        return MIN(even_share, asked->ranks_per_node);
    return even_share ? even_share : MIN(asked->ranks_per_node, subjob->count);
}

static long slots_per_rank(const struct filling *filling, const struct subjob *subjob)
{
    return filling->kind == SLOT_IS_CPU ? MAX(subjob->resources.cpus_per_rank, 1) : 1;
}

/* Returns how many ranks found no slot. */
static long place_subjob(struct filling *filling, size_t index)
{
    struct allocation *allocation = filling->allocation;
    const struct subjob *subjob = &allocation->subjobs[index];
    long left = subjob->count, nodes_left = subjob->resources.node_count;
    long width = slots_per_rank(filling, subjob), most = placement_ranks_per_node(subjob);

    for (size_t i = 0; left && i < filling->node_count; i++) {
        long room = (filling->nodes[i].slots - filling->used[i]) / width;
        long share =
            nodes_left ? howmany(left, nodes_left) : MIN(MIN(left, room), most ? most : left);
        /* A node that is one short may still take one of the smaller shares. */
        if (nodes_left && share > room)
            share = left / nodes_left;
        if (!share || share > room)
            continue;
        if (!filling->used[i])
            filling->numbers[i] = allocation_add_node(allocation, filling->nodes[i].name);
        allocation_place(allocation, index, filling->numbers[i], (uint32_t)share);
        filling->used[i] += share * width;
        left -= share;
        nodes_left -= nodes_left > 0;
    }
    return left;
}

static int explain_misfit(const struct filling *filling, const struct subjob *subjob, long left,
                          struct error *err)
{
    const struct resources *asked = &subjob->resources;
    long slots = 0;

    for (size_t i = 0; i < filling->node_count; i++)
        slots += filling->nodes[i].slots;
    error_format(err, "%ld of the ranks do not fit its %ld slots on %zu nodes", left, slots,
                 filling->node_count);
    if (slots_per_rank(filling, subjob) > 1)
        error_format(err, "%s, at %ld CPUs a rank", err->text, asked->cpus_per_rank);
    if (asked->node_count)
        return error_set(err, "%s, when spread over %ld; ask for fewer, or change hostCount",
                         err->text, asked->node_count);
    if (asked->ranks_per_node)
        return error_set(err, "%s, at %ld a node; ask for fewer, or change -ppn", err->text,
                         asked->ranks_per_node);
    return error_set(err, "%s; ask for fewer", err->text);
}

int placement_fill(struct allocation *allocation, const struct service_node *nodes,
                   size_t node_count, enum slot_kind kind, struct error *err)
{
    struct filling filling = {allocation,
                              nodes,
                              node_count,
                              kind,
                              xcalloc(node_count, sizeof(long)),
                              xcalloc(node_count, sizeof(size_t))};
    int result = 0;

    for (size_t i = 0; result == 0 && i < allocation->subjob_count; i++) {
        long left = place_subjob(&filling, i);
        if (left)
            result = explain_misfit(&filling, &allocation->subjobs[i], left, err);
    }
    free(filling.numbers);
    free(filling.used);
    return result;
}
