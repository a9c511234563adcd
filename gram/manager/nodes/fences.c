#include "gram/manager/nodes/fences.h"

#include "common/json.h"
#include "common/memory.h"
#include "gram/fence_puts.h"
#include "gram/manager/nodes/nodes.h"
#include "gram/node_protocol.h"

#include <sys/param.h>

/* One world's ranks at this site. */
struct gathering {
    struct manager *manager;
    struct world world;
    size_t *nodes;
    size_t node_count, nodes_in;
    json_t *puts;
    /* After the last barrier of MPI only UCX's own connections matter, and those stay in the site.
     */
    bool spans_sites;
};

/* What the sites have brought to one fence of the shared world. */
struct round {
    json_t *puts;
    long round_trip;
    size_t sites_in;
};

struct fences {
    struct manager *manager;
    struct gathering *gatherings;
    size_t gathering_count;
    size_t site_count; /* in the shared world; 0 unless we have ranks in it and it spans sites */
    unsigned long completed, *entered; /* the latter by site */
    /* No site can be more than one fence ahead of us. */
    struct round rounds[2];
};

static struct gathering *find_gathering(const struct fences *fences, long first_rank)
{
    for (size_t i = 0; i < fences->gathering_count; i++)
        if (fences->gatherings[i].world.first == first_rank)
            return &fences->gatherings[i];
    return NULL;
}

static size_t count_sites(const struct manager *manager, struct world world)
{
    bool *seen = xcalloc(manager->plan->site_count, sizeof *seen);
    size_t count = 0;

    for (uint32_t rank = world.first; rank < world.first + world.size; rank++) {
        count += !seen[manager->ranking->site_of[rank]];
        seen[manager->ranking->site_of[rank]] = true;
    }
    free(seen);
    return count;
}

void fences_enrol(struct fences *fences, struct world world, size_t node)
{
    struct gathering *gathering = find_gathering(fences, world.first);

    if (!gathering) {
        size_t sites = count_sites(fences->manager, world);
        gathering = ARRAY_APPEND(fences->gatherings, fences->gathering_count);
        *gathering = (struct gathering){.manager = fences->manager,
                                        .world = world,
                                        .puts = json_array(),
                                        .spans_sites = sites > 1};
        if (sites > 1)
            fences->site_count = sites;
    }
    *ARRAY_APPEND(gathering->nodes, gathering->node_count) = node;
}

static void send_to_nodes(void *context, json_t *message)
{
    struct gathering *gathering = context;

    nodes_tell(gathering->manager->nodes, gathering->nodes, gathering->node_count, message);
}

static void let_nodes_out(struct gathering *gathering, json_t *puts, long round_trip)
{
    puts_send(puts,
              json_pack("{ss si sI}", "type", NODE_FENCE, "world", gathering->world.first,
                        "round_trip", (json_int_t)round_trip),
              send_to_nodes, gathering);
}

static void send_to_sites(void *context, json_t *event)
{
    manager_emit(context, event);
}

void fences_enter(struct fences *fences, const json_t *message)
{
    struct manager *manager = fences->manager;
    struct gathering *gathering = find_gathering(fences, json_get_integer(message, "world"));

    if (!gathering)
        return;
    json_array_extend(gathering->puts, json_object_get(message, "puts"));
    if (!json_get_flag(message, "complete") || ++gathering->nodes_in < gathering->node_count)
        return;
    gathering->nodes_in = 0;
    if (!gathering->spans_sites) {
        let_nodes_out(gathering, gathering->puts, 0);
        return;
    }
    gathering->spans_sites = !json_get_flag(message, "last");
    puts_send(gathering->puts,
              json_pack("{ss si}", "type", EVENT_FENCE, "round_trip",
                        (int)overlay_round_trip(manager->overlay)),
              send_to_sites, manager);
}

void fences_hear(struct fences *fences, unsigned site, const json_t *event)
{
    if (site >= fences->manager->plan->site_count)
        return;
    struct round *round = &fences->rounds[fences->entered[site] % 2];
    /* A site with no rank in the shared world hears of its fences, and has no use for them. */
    if (fences->entered[site] > fences->completed + 1)
        return;
    json_array_extend(round->puts, json_object_get(event, "puts"));
    round->round_trip = MAX(round->round_trip, json_get_integer(event, "round_trip"));
    if (!json_get_flag(event, "complete"))
        return;
    fences->entered[site]++;
    if (++round->sites_in != fences->site_count)
        return;
    fences->completed++;
    let_nodes_out(find_gathering(fences, 0), round->puts, round->round_trip);
    round->sites_in = 0;
    round->round_trip = 0;
}

struct fences *fences_create(struct manager *manager)
{
    struct fences *fences = xcalloc(1, sizeof *fences);

    fences->manager = manager;
    fences->entered = xcalloc(manager->plan->site_count, sizeof *fences->entered);
    for (size_t i = 0; i < COUNT_OF(fences->rounds); i++)
        fences->rounds[i].puts = json_array();
    return fences;
}

void fences_destroy(struct fences *fences)
{
    for (size_t i = 0; i < fences->gathering_count; i++) {
        json_decref(fences->gatherings[i].puts);
        free(fences->gatherings[i].nodes);
    }
    for (size_t i = 0; i < COUNT_OF(fences->rounds); i++)
        json_decref(fences->rounds[i].puts);
    free(fences->gatherings);
    free(fences->entered);
    free(fences);
}
