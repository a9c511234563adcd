/* Which members of a job are linked and at what round trip, as each last reported, and the paths
 * over those links. */
#ifndef TRANSPORT_OVERLAY_TOPOLOGY_H
#define TRANSPORT_OVERLAY_TOPOLOGY_H

#include <stdint.h>

enum { TOPOLOGY_NO_PATH = -1, TOPOLOGY_UNLINKED = 0, TOPOLOGY_UNMEASURED = 1 };

/* Members are numbered from 0 to count - 1. At first none is linked. */
struct topology *topology_create(unsigned count);

/* Accepts nullptr. */
void topology_destroy(struct topology *topology);

/* What `member` says of its link to `neighbour`: the round trip in microseconds, TOPOLOGY_UNLINKED
 * or TOPOLOGY_UNMEASURED. */
void topology_set(struct topology *topology, unsigned member, unsigned neighbour,
                  uint32_t round_trip);
uint32_t topology_round_trip(const struct topology *topology, unsigned member, unsigned neighbour);
bool topology_is_linked(const struct topology *topology, unsigned member, unsigned neighbour);

/* The lower of the two ends' figures, or the only one that was measured. */
uint32_t topology_best_round_trip(const struct topology *topology, unsigned a, unsigned b);

/* Fill `first_hop`, by member, with the neighbour of `from` that starts a path of fewest hops to
 * it, or with TOPOLOGY_NO_PATH. Paths use only `from` and the first `usable` members. Among equal
 * paths the lower-numbered neighbour wins. Returns the number of hops in the longest of these
 * paths. */
unsigned topology_find_paths(const struct topology *topology, unsigned from, unsigned usable,
                             int *first_hop);

/* The paths that packets take: those of the shortest round trip, where each relay counts as
 * TOPOLOGY_RELAY_US more. While any link is unmeasured, only hops count. The last member, the
 * coordinator, may be slow and may leave, so it relays only where the others cannot. */
void topology_find_routes(const struct topology *topology, unsigned from, int *first_hop);

/* A relay spends its own uplink and processor, and round trips are noisy. So a detour must gain
 * this much. */
enum { TOPOLOGY_RELAY_US = 5000 };

/* Fill `culprit`, by member. That is the member itself, unless it is not `heard` and its last
 * report had links only to others that are not. It is then the silent member that joined it to the
 * heard ones. */
void topology_find_culprits(const struct topology *topology, const bool *heard, unsigned *culprit);

#endif
