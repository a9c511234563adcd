#include "transport/topology.h"

#include "common/memory.h"

struct topology {
    unsigned count;
    bool linked[];
};

struct topology *topology_create(unsigned count)
{
    struct topology *topology = xcalloc(1, sizeof *topology + sizeof(bool) * count * count);

    topology->count = count;
    return topology;
}

void topology_destroy(struct topology *topology)
{
    free(topology);
}

void topology_set(struct topology *topology, unsigned member, unsigned neighbour, bool linked)
{
    topology->linked[member * topology->count + neighbour] = linked;
}

bool topology_is_linked(const struct topology *topology, unsigned member, unsigned neighbour)
{
    return topology->linked[member * topology->count + neighbour];
}

void topology_find_paths(const struct topology *topology, unsigned from, unsigned avoided,
                         int *first_hop)
{
    unsigned *queue = xcalloc(topology->count, sizeof *queue);
    unsigned found = 0;

    for (unsigned i = 0; i < topology->count; i++)
        first_hop[i] = TOPOLOGY_NO_PATH;
    queue[found++] = from;
    for (unsigned visited = 0; visited < found && found < topology->count; visited++) {
        unsigned member = queue[visited];
        for (unsigned next = 0; next < topology->count; next++) {
            if (next == from || next == avoided || first_hop[next] != TOPOLOGY_NO_PATH
                || !topology_is_linked(topology, member, next))
                continue;
            first_hop[next] = member == from ? (int)next : first_hop[member];
            queue[found++] = next;
        }
    }
    free(queue);
}
