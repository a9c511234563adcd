#include "transport/overlay/topology.h"

#include "common/util/memory.h"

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

void topology_find_routes(const struct topology *topology, unsigned from, int *first_hop)
{
    int *last_resort = xcalloc(topology->count, sizeof *last_resort);

    topology_find_paths(topology, from, topology->count - 1, first_hop);
    topology_find_paths(topology, from, topology->count, last_resort);
    for (unsigned i = 0; i < topology->count; i++)
        if (first_hop[i] == TOPOLOGY_NO_PATH)
            first_hop[i] = last_resort[i];
    free(last_resort);
}
