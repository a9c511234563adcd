/* Small blocks between sites, in bundles. A block makes one stop, at a relay: for a gather that is
 * at its source's site, and otherwise at its destination's. So one message crosses the WAN for each
 * site rather than for each rank, and a site's ranks share the relaying. */
#ifndef TRANSPORT_RANK_COLLECTIVES_RELAY_H
#define TRANSPORT_RANK_COLLECTIVES_RELAY_H

#include "transport/rank/collectives/collective_call.h"

enum { RELAY_BLOCK_MAX = 4096 };

/* The segment numbers that a relay gives to pipeline_open(). */
enum { RELAY_FIRST_LEG = 1, RELAY_SECOND_LEG };

/* Who sends to whom: `source` and `destination` are each one rank, or RELAY_ALL. */
enum { RELAY_ALL = -1 };
struct flow {
    const struct site_map *topology;
    int source, destination;
    const struct blocks *send, *receive; /* nullptr if this rank has none */
};

/* The block for or from `peer`, which is empty if there is none. */
struct data flow_outgoing(const struct flow *flow, int peer);
struct data flow_incoming(const struct flow *flow, int peer);

/* Whether bundling is worth the extra hop. The answer is equal on all ranks. */
bool relay_pays(const struct flow *flow);

/* Whether the block for `peer` goes in a bundle. */
bool relay_carries(const struct flow *flow, int peer);

struct relay;

/* Pack this rank's small blocks and start them on their way. */
struct relay *relay_start(const struct flow *flow, struct pipeline *pipeline);

/* Pass on others' blocks, unpack this rank's, and free the relay. Sets `arrived`, by rank, for each
 * source whose block came in a bundle. The receiver cannot tell that from its buffer, which may be
 * larger than the block. */
void relay_finish(struct relay *relay, bool *arrived);

#endif
