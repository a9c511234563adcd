/* Ranks fill the fixed list of nodes that agent.conf gives, starting with those that other jobs use
 * least. */
#include "common/util/memory.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/allocate/placement.h"
#include "gram/busy_slots.h"

#include <sys/param.h>
#include <unistd.h>

struct loaded_node {
    const struct service_node *node;
    long busy;
};

/* By the share of their slots that is busy, and then as they are listed. */
static int compare_loads(const void *left, const void *right)
{
    const struct loaded_node *a = left, *b = right;
    double difference =
        (double)a->busy / (double)a->node->slots - (double)b->busy / (double)b->node->slots;

    if (difference != 0)
        return difference < 0 ? -1 : 1;
    return a->node < b->node ? -1 : a->node > b->node;
}

static bool fits(const struct allocation *allocation, const struct service_node *nodes)
{
    struct allocation trial = {.subjobs = allocation->subjobs,
                               .subjob_count = allocation->subjob_count};
    struct error ignored;
    int result =
        placement_fill(&trial, nodes, allocation->service->node_count, SLOT_IS_CPU, &ignored);

    allocation_clear(&trial);
    return result == 0;
}

/* The list to fill, to free: the slots that are free; or, if the job does not fit those, all slots.
 * Nodes of unlike sizes may fit a job only in their listed order, so that is the last resort. */
static struct service_node *choose_nodes(const struct allocation *allocation, int slots)
{
    const struct service *service = allocation->service;
    struct loaded_node *loads = xcalloc(service->node_count, sizeof *loads);
    struct service_node *nodes = xcalloc(service->node_count, sizeof *nodes);

    for (size_t i = 0; i < service->node_count; i++)
        loads[i] = (struct loaded_node){&service->nodes[i],
                                        busy_slots_count(slots, service->nodes[i].name)};
    qsort(loads, service->node_count, sizeof *loads, compare_loads);
    for (size_t i = 0; i < service->node_count; i++)
        nodes[i] = (struct service_node){loads[i].node->name,
                                         MAX(loads[i].node->slots - loads[i].busy, 0)};
    if (!fits(allocation, nodes)) {
        for (size_t i = 0; i < service->node_count; i++)
            nodes[i] = *loads[i].node;
        if (!fits(allocation, nodes))
            for (size_t i = 0; i < service->node_count; i++)
                nodes[i] = service->nodes[i];
    }
    free(loads);
    return nodes;
}

static void take_slots(const struct allocation *allocation, int slots)
{
    long *counts = xcalloc(allocation->nodes.count, sizeof *counts);

    for (const struct rank_run *run = allocation->runs;
         run < allocation->runs + allocation->run_count; run++)
        counts[run->node] +=
            run->count * MAX(allocation->subjobs[run->subjob].resources.cpus_per_rank, 1);
    for (size_t i = 0; i < allocation->nodes.count; i++)
        busy_slots_take(slots, allocation->nodes.items[i], counts[i]);
    free(counts);
}

static int place(struct allocation *allocation, struct error *err)
{
    int *slots = allocation->allocator_state = xcalloc(1, sizeof *slots);

    *slots = busy_slots_open(allocation->config);
    busy_slots_begin_turn(*slots);
    struct service_node *nodes = choose_nodes(allocation, *slots);
    int result =
        placement_fill(allocation, nodes, allocation->service->node_count, SLOT_IS_CPU, err);
    if (result == 0 && !allocation->dry_run)
        take_slots(allocation, *slots);
    busy_slots_end_turn(*slots);
    free(nodes);
    return result;
}

static void release(struct allocation *allocation)
{
    int *slots = allocation->allocator_state;

    if (slots && *slots >= 0)
        close(*slots);
    free(slots);
    allocation->allocator_state = nullptr;
}

const struct allocator node_list_allocator = {.place = place, .release = release, .clear = release};
