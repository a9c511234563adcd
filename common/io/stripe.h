/* One channel made of several, its lanes. A TCP connection carries one window in each round
 * trip, so a stripe of them carries several. It fails when any lane does. */
#ifndef COMMON_IO_STRIPE_H
#define COMMON_IO_STRIPE_H

#include "common/io/channel.h"

/* Make a stripe with one lane. The stripe owns its lanes. */
struct channel *stripe_open(struct channel *lane);

/* Add a lane. The other side must add the other end of the lane to its stripe, in any order and at
 * any time. */
void stripe_add(struct channel *channel, struct channel *lane);

#endif
