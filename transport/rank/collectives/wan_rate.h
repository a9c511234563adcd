/* How the ranks of a communicator come to agree on the WAN's rate. Gateways measure it while the
 * job runs, and all ranks must choose their shapes by one figure. So a long operation also spreads
 * one rank's figure, beside its data, and later calls on that communicator use it. */
#ifndef TRANSPORT_RANK_COLLECTIVES_WAN_RATE_H
#define TRANSPORT_RANK_COLLECTIVES_WAN_RATE_H

#include "transport/rank/collectives/collective_call.h"

/* Call on every rank before the operation's first segment, with the same `speaker` and `bytes`.
 * Does nothing for an operation of one segment, or among two sites, which have only one shape. */
void wan_rate_spread(const struct collective_call *call, struct pipeline *pipeline, int speaker,
                     size_t bytes);

#endif
