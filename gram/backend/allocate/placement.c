#include "gram/backend/allocate/placement.h"

#include "common/util/memory.h"

#include <sys/param.h>

struct load {
    long slots, ranks;
    long
        most_ranks; /* the lowest ranks per node of the sub-jobs that are on it; 0 for any number */
    size_t number;  /* in the allocation, once it has ranks */
};

struct filling {
    struct allocation *allocation;
    const struct service_node *nodes;
    struct load *loads; /* by node */
    size_t node_count, first_open;
    enum slot_kind kind;
};

/* The lower of two limits, where 0 means no limit. */
static long tighter(long limit, long other)
{
    return limit && other ? MIN(limit, other) : MAX(limit, other);
}

long placement_ranks_per_node(const struct subjob *subjob)
{
    const struct resources *asked = &subjob->resources;
    long even_share = asked->node_count ? howmany(subjob->count, asked->node_count) : 0;

    return tighter(even_share, asked->ranks_per_node);
}

static long slots_per_rank(const struct filling *filling, const struct subjob *subjob)
{
    return filling->kind == SLOT_IS_CPU ? MAX(subjob->resources.cpus_per_rank, 1) : 1;
}

static long room_on(const struct filling *filling, size_t node, long width, long ranks_per_node)
{
    const struct load *load = &filling->loads[node];
    long room = (filling->nodes[node].slots - load->slots) / width;
    long most = tighter(load->most_ranks, ranks_per_node);

    return most ? MAX(MIN(room, most - load->ranks), 0) : room;
}

static void load_node(struct filling *filling, size_t node, size_t index, long count)
{
    struct allocation *allocation = filling->allocation;
    const struct subjob *subjob = &allocation->subjobs[index];
    struct load *load = &filling->loads[node];

    if (!load->ranks)
        load->number = allocation_add_node(allocation, filling->nodes[node].name);
    allocation_place(allocation, index, load->number, (uint32_t)count);
    load->ranks += count;
    load->slots += count * slots_per_rank(filling, subjob);
    load->most_ranks = tighter(load->most_ranks, subjob->resources.ranks_per_node);
    while (filling->first_open < filling->node_count
           && !room_on(filling, filling->first_open, 1, 0))
        filling->first_open++;
}

/* Returns how many ranks found no slot. */
static long place_subjob(struct filling *filling, size_t index)
{
    const struct subjob *subjob = &filling->allocation->subjobs[index];
    const struct resources *asked = &subjob->resources;
    long left = subjob->count, nodes_left = asked->node_count;

    for (size_t i = filling->first_open; left && i < filling->node_count; i++) {
        long room = room_on(filling, i, slots_per_rank(filling, subjob), asked->ranks_per_node);
        long share = nodes_left ? howmany(left, nodes_left) : MIN(left, room);
        /* When the shares are uneven, a node too small for the larger may still fit the smaller. */
        if (nodes_left && share > room)
            share = left / nodes_left;
        if (!share || share > room || (asked->node_count && !nodes_left))
            continue;
        load_node(filling, i, index, share);
        left -= share;
        if (nodes_left > 0)
            nodes_left--;
    }
    return left;
}

static int explain_misfit(const struct filling *filling, const struct subjob *subjob, long left,
                          struct error *err)
{
    const struct resources *asked = &subjob->resources;
    long slots = 0;

    if (asked->node_count && asked->ranks_per_node
        && howmany(subjob->count, asked->node_count) > asked->ranks_per_node)
        return error_set(err,
                         "%ld ranks do not fit %ld nodes at %ld a node; change hostCount or -ppn",
                         subjob->count, asked->node_count, asked->ranks_per_node);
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
    struct filling filling = {.allocation = allocation,
                              .nodes = nodes,
                              .loads = xcalloc(node_count, sizeof(struct load)),
                              .node_count = node_count,
                              .kind = kind};
    int result = 0;

    for (size_t i = 0; result == 0 && i < allocation->subjob_count; i++) {
        long left = place_subjob(&filling, i);
        if (left)
            result = explain_misfit(&filling, &allocation->subjobs[i], left, err);
    }
    free(filling.loads);
    return result;
}
