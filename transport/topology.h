/* Which members of a job are linked, as each last said, and the shortest paths that follow. */
#ifndef TRANSPORT_TOPOLOGY_H
#define TRANSPORT_TOPOLOGY_H

#include <stdbool.h>

enum { TOPOLOGY_NO_PATH = -1 };

/* Members are numbered from 0 to count - 1. At first none is linked. */
struct topology *topology_create(unsigned count);

/* Accepts NULL. */
void topology_destroy(struct topology *topology);

/* Record whether `member` says that it has a link to `neighbour`; ask what it said. */
void topology_set(struct topology *topology, unsigned member, unsigned neighbour, bool linked);
bool topology_is_linked(const struct topology *topology, unsigned member, unsigned neighbour);

/* Fill `first_hop`, by member, with the neighbour of `from` that starts a shortest path to it, or
 * with TOPOLOGY_NO_PATH. No path passes through `avoided`, unless that is `from`. Among equal paths
 * the lower-numbered neighbour wins. */
void topology_find_paths(const struct topology *topology, unsigned from, unsigned avoided,
                         int *first_hop);

#endif
