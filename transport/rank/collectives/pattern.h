/* The building blocks of the operations. Each adds one member's steps to a segment.
 *
 * Parts always merge with their neighbours, in rank order. Apart from the ring, every shape also
 * merges them in the same grouping: pairs, then pairs of pairs, and so on from member 0. */
#ifndef TRANSPORT_RANK_COLLECTIVES_PATTERN_H
#define TRANSPORT_RANK_COLLECTIVES_PATTERN_H

#include "transport/rank/collectives/contribution.h"

/* Bring the root's `data` to all members. The last sends may still be going on afterwards. */
void pattern_spread(struct segment *segment, const struct team *team, enum shape shape,
                    struct data data);

/* The same, but the root sends to one member, who passes it on. Members take turns at that. */
void pattern_spread_by_turns(struct segment *segment, const struct team *team, size_t turn,
                             struct data data);

/* Leave the root holding the merged parts of all members. */
void pattern_collect(struct contribution *contribution, const struct team *team, enum shape shape);

/* Leave every member holding the merged parts of all. Dissemination cannot reduce. */
void pattern_exchange(struct contribution *contribution, const struct team *team, enum shape shape);

/* Return the reduced parts of the members before this one; member 0 gets an empty part. Doubling
 * also leaves every member holding the parts of all. */
struct part pattern_prefix(struct contribution *contribution, const struct team *team,
                           enum shape shape);

#endif
