/* One channel made of several, its lanes: a trunk (common/io/trunk.h) that carries bytes in order.
 * It fails when any lane does. */
#ifndef COMMON_IO_STRIPE_H
#define COMMON_IO_STRIPE_H

#include "common/io/channel.h"

/* Make a stripe with one lane. The stripe owns its lanes. */
struct channel *stripe_open(struct channel *lane);

/* Add a lane. The other side must add the other end of the lane to its stripe, in any order and at
 * any time. */
void stripe_add(struct channel *channel, struct channel *lane);

/* How many more lanes either end could use, if it may have `most` in all. */
size_t stripe_missing_lanes(const struct channel *channel, size_t most);

#endif
