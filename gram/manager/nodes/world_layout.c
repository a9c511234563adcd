#include "gram/manager/nodes/world_layout.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "protocol/mpi_mode.h"

#include <stdio.h>
#include <string.h>

/* MPICH 4.0 reads a value of up to 674 bytes. */
enum { MAPPING_MAX = 600, BLOCK_MAX = 40 };

struct locator {
    const struct ranking *ranking;
    struct world world;
    uint64_t *places; /* by rank of the world: its site and node; 0 while unknown */
};

static uint32_t count_equal(const uint32_t *node_of, uint32_t from, uint32_t size, uint32_t node)
{
    uint32_t end = from;

    while (end < size && node_of[end] == node)
        end++;
    return end - from;
}

/* MPICH repeats a mapping until every rank is placed, so one period of it is enough. */
static uint32_t find_period(const uint32_t *node_of, uint32_t size)
{
    uint32_t period = count_equal(node_of, 0, size, 0);

    while (period < size && node_of[period] != 0)
        period++;
    return memcmp(node_of, node_of + period, (size - period) * sizeof *node_of) ? size : period;
}

char *world_format_mapping(const uint32_t *node_of, uint32_t size)
{
    char text[MAPPING_MAX + BLOCK_MAX] = "(vector";
    size_t length = strlen(text);

    size = find_period(node_of, size);
    for (uint32_t rank = 0; rank < size;) {
        uint32_t first = node_of[rank], each = count_equal(node_of, rank, size, first), nodes = 0;
        while (count_equal(node_of, rank, size, first + nodes) == each) {
            rank += each;
            nodes++;
        }
        length += (size_t)snprintf(text + length, BLOCK_MAX, ",(%u,%u,%u)", first, nodes, each);
        if (length >= MAPPING_MAX)
            return nullptr;
    }
    return xasprintf("%s)", text);
}

static void locate_run(void *context, const struct placement_run *run)
{
    struct locator *locator = context;
    const struct ranked_subjob *subjob = &locator->ranking->subjobs[run->subjob];

    if (!subjob->included || subjob->world.first != locator->world.first)
        return;
    for (uint32_t i = 0; i < run->count; i++)
        locator->places[subjob->first_rank - locator->world.first + run->offset + i] =
            (uint64_t)(run->site + 1) << 32 | run->node;
}

/* Host names repeat from site to site, so nodes are told apart by site and number. */
static uint32_t *number_nodes(const uint64_t *places, uint32_t size)
{
    uint32_t *node_of = xcalloc(size, sizeof *node_of);
    json_t *numbers = json_object();

    for (uint32_t rank = 0; rank < size; rank++) {
        char key[24];
        snprintf(key, sizeof key, "%jx", (uintmax_t)places[rank]);
        if (!json_object_get(numbers, key))
            json_object_set_new(numbers, key, json_integer((json_int_t)json_object_size(numbers)));
        node_of[rank] = (uint32_t)json_get_integer(numbers, key);
    }
    json_decref(numbers);
    return node_of;
}

/* A site that starts without the barrier cannot know where the others' ranks will be. */
static bool is_placed_at_release(const struct plan *plan)
{
    for (size_t i = 0; i < plan->subjob_count; i++)
        if (plan->subjobs[i].start == START_NO_BARRIER && plan->site_count > 1)
            return false;
    return true;
}

enum { ALL_SITES = -1 };

static char *map_ranks(const struct job_state *state, const struct ranking *ranking,
                       struct world world, long site)
{
    struct locator locator = {ranking, world, xcalloc(world.size, sizeof(uint64_t))};
    uint32_t count = 0;

    job_state_visit_placement(state, locate_run, &locator);
    for (uint32_t rank = 0; rank < world.size; rank++)
        if (site == ALL_SITES || ranking->site_of[world.first + rank] == site)
            locator.places[count++] = locator.places[rank];
    uint32_t *node_of = number_nodes(locator.places, count);
    char *mapping = world_format_mapping(node_of, count);
    free(node_of);
    free(locator.places);
    return mapping;
}

char *world_map_site(const struct job_state *state, const struct ranking *ranking,
                     struct world world, unsigned site)
{
    return map_ranks(state, ranking, world, site);
}

static char *find_mapping(const struct job_state *state, const struct ranking *ranking,
                          struct world world)
{
    /* Shared memory bypasses the rank library, so no two ranks may seem to share a node. */
    if (state->plan->route_tcp)
        return xasprintf("(vector,(0,%u,1))", world.size);
    return is_placed_at_release(state->plan) ? map_ranks(state, ranking, world, ALL_SITES)
                                             : nullptr;
}

static unsigned find_lan(const unsigned *joined_to, unsigned site)
{
    while (joined_to[site] != site)
        site = joined_to[site];
    return site;
}

/* Returns an array that maps each site to the one site that represents its LAN. A site's ranks all
 * talk through its own MPI, so if its sub-jobs name several LANs, those are merged. */
static unsigned *find_lans(const struct plan *plan, const struct ranking *ranking,
                           struct world world)
{
    unsigned *joined_to = xcalloc(plan->site_count, sizeof *joined_to);
    unsigned *member = xcalloc(plan->subjob_count, sizeof *member); /* by LAN: a site, from 1 */

    for (unsigned site = 0; site < plan->site_count; site++)
        joined_to[site] = site;
    for (size_t i = 0; i < plan->subjob_count; i++) {
        const struct plan_subjob *subjob = &plan->subjobs[i];
        if (!ranking->subjobs[i].included || ranking->subjobs[i].world.first != world.first)
            continue;
        if (!member[subjob->lan])
            member[subjob->lan] = subjob->site + 1;
        joined_to[find_lan(joined_to, subjob->site)] = find_lan(joined_to, member[subjob->lan] - 1);
    }
    for (unsigned site = 0; site < plan->site_count; site++)
        joined_to[site] = find_lan(joined_to, site);
    free(member);
    return joined_to;
}

struct world_layout world_describe(const struct job_state *state, const struct ranking *ranking,
                                   struct world world)
{
    const uint32_t *site_of = ranking->site_of + world.first;
    struct world_layout layout = {
        .first = world.first, .size = world.size, .mapping = find_mapping(state, ranking, world)};
    unsigned *lan_of = find_lans(state->plan, ranking, world);

    for (uint32_t rank = 0, count; rank < world.size; rank += count) {
        count = count_equal(site_of, rank, world.size, site_of[rank]);
        *ARRAY_APPEND(layout.sites, layout.run_count) =
            (struct site_run){site_of[rank], count, lan_of[site_of[rank]]};
    }
    layout.routed = state->plan->route_tcp || layout.run_count > 1;
    layout.mode = mpi_mode_of_world(state, ranking, world);
    free(lan_of);
    return layout;
}
