#include "transport/overlay/topology.h"

#include "common/util/memory.h"

#include <sys/param.h>

struct topology {
    unsigned count;
    uint32_t round_trips[];
};

struct topology *topology_create(unsigned count)
{
    struct topology *topology = xcalloc(1, sizeof *topology + sizeof(uint32_t) * count * count);

    topology->count = count;
    return topology;
}

void topology_destroy(struct topology *topology)
{
    free(topology);
}

void topology_set(struct topology *topology, unsigned member, unsigned neighbour,
                  uint32_t round_trip)
{
    topology->round_trips[member * topology->count + neighbour] = round_trip;
}

uint32_t topology_round_trip(const struct topology *topology, unsigned member, unsigned neighbour)
{
    return topology->round_trips[member * topology->count + neighbour];
}

bool topology_is_linked(const struct topology *topology, unsigned member, unsigned neighbour)
{
    return topology_round_trip(topology, member, neighbour) != TOPOLOGY_UNLINKED;
}

uint32_t topology_best_round_trip(const struct topology *topology, unsigned a, unsigned b)
{
    uint32_t there = topology_round_trip(topology, a, b),
             back = topology_round_trip(topology, b, a);

    return MIN(there, back) > TOPOLOGY_UNMEASURED ? MIN(there, back) : MAX(there, back);
}

unsigned topology_find_paths(const struct topology *topology, unsigned from, unsigned usable,
                             int *first_hop)
{
    struct visit {
        unsigned member, hops;
    } *queue = xcalloc(topology->count, sizeof *queue);
    unsigned found = 0, reachable = usable + (from >= usable);

    for (unsigned i = 0; i < topology->count; i++)
        first_hop[i] = TOPOLOGY_NO_PATH;
    queue[found++] = (struct visit){from, 0};
    for (unsigned visited = 0; visited < found && found < reachable; visited++) {
        struct visit at = queue[visited];
        for (unsigned next = 0; next < usable; next++) {
            if (next == from || first_hop[next] != TOPOLOGY_NO_PATH
                || !topology_is_linked(topology, at.member, next))
                continue;
            first_hop[next] = at.member == from ? (int)next : first_hop[at.member];
            queue[found++] = (struct visit){next, at.hops + 1};
        }
    }
    unsigned longest = queue[found - 1].hops;
    free(queue);
    return longest;
}

static bool are_all_measured(const struct topology *topology, unsigned usable)
{
    for (unsigned a = 0; a < usable; a++)
        for (unsigned b = 0; b < usable; b++)
            if (topology_round_trip(topology, a, b) == TOPOLOGY_UNMEASURED
                && topology_best_round_trip(topology, a, b) == TOPOLOGY_UNMEASURED)
                return false;
    return true;
}

struct distance {
    uint64_t time;
    bool is_final;
};

/* Returns `count` if none is left. */
static unsigned find_nearest(const struct distance *distances, unsigned count)
{
    unsigned nearest = count;

    for (unsigned i = 0; i < count; i++)
        if (distances[i].time && !distances[i].is_final
            && (nearest == count || distances[i].time < distances[nearest].time))
            nearest = i;
    return nearest;
}

/* As topology_find_paths(), by Dijkstra's method. A time of 0 stands for no path yet. */
static void find_fastest_paths(const struct topology *topology, unsigned from, unsigned usable,
                               int *first_hop)
{
    struct distance *distances = xcalloc(topology->count, sizeof *distances);

    for (unsigned i = 0; i < topology->count; i++)
        first_hop[i] = TOPOLOGY_NO_PATH;
    for (unsigned at = from; at < topology->count; at = find_nearest(distances, topology->count)) {
        distances[at].is_final = true;
        for (unsigned next = 0; next < usable; next++) {
            if (!topology_is_linked(topology, at, next) || distances[next].is_final)
                continue;
            uint64_t time = distances[at].time + TOPOLOGY_RELAY_US
                            + topology_best_round_trip(topology, at, next);
            if (distances[next].time && distances[next].time <= time)
                continue;
            distances[next].time = time;
            first_hop[next] = at == from ? (int)next : first_hop[at];
        }
    }
    free(distances);
}

void topology_find_routes(const struct topology *topology, unsigned from, int *first_hop)
{
    const unsigned sites = topology->count - 1;
    int *last_resort = xcalloc(topology->count, sizeof *last_resort);

    if (from < sites && are_all_measured(topology, sites))
        find_fastest_paths(topology, from, sites, first_hop);
    else
        topology_find_paths(topology, from, sites, first_hop);
    topology_find_paths(topology, from, topology->count, last_resort);
    for (unsigned i = 0; i < topology->count; i++)
        if (first_hop[i] == TOPOLOGY_NO_PATH)
            first_hop[i] = last_resort[i];
    free(last_resort);
}

/* A search outward from the heard members. Only the silent ones' own reports are of use, since the
 * others have dropped their links to them. */
void topology_find_culprits(const struct topology *topology, const bool *heard, unsigned *culprit)
{
    unsigned *queue = xcalloc(topology->count, sizeof *queue), found = 0;
    bool *is_found = xcalloc(topology->count, sizeof *is_found);

    for (unsigned i = 0; i < topology->count; i++) {
        culprit[i] = i;
        is_found[i] = heard[i];
        if (heard[i])
            queue[found++] = i;
    }
    for (unsigned visited = 0; visited < found && found < topology->count; visited++) {
        unsigned at = queue[visited];
        for (unsigned next = 0; next < topology->count; next++) {
            if (is_found[next] || !topology_is_linked(topology, next, at))
                continue;
            culprit[next] = heard[at] ? next : culprit[at];
            is_found[next] = true;
            queue[found++] = next;
        }
    }
    free(is_found);
    free(queue);
}
