/* Receives and probes, which must see the messages of both routes.
 *
 * A tag does not tell which route its message will take. So a receive that finds no routed message
 * waiting is posted twice: in the worker's own list, and as a "twin" in UCX. A routed message gets
 * it by cancelling the twin, which fails if a message from within the site has got there first.
 * MPI orders only the messages of one sender, and those all take one route. */
#ifndef TRANSPORT_RANK_CORE_MATCH_H
#define TRANSPORT_RANK_CORE_MATCH_H

#include "transport/rank/core/arrival.h"

/* Find a receive for a new message, or keep the message for one. Unless the caller `holds` the
 * worker, that waits for the holder's next match_unseen(). Both are called under the gateway lock.
 */
void match_arrival(struct worker *worker, struct arrival *arrival, bool holds);
void match_unseen(struct worker *worker);

#endif
