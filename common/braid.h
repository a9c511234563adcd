/* One channel made of several, its strands. A TCP connection carries one window in each round
 * trip, so a braid of them carries several. It fails when any strand does. */
#ifndef COMMON_BRAID_H
#define COMMON_BRAID_H

#include "common/channel.h"

/* Takes `strand`, as does braid_add(). */
struct channel *braid_open(struct channel *strand);

/* The other side must add the other end of the strand to its braid, in any order and at any time.
 */
void braid_add(struct channel *channel, struct channel *strand);

#endif
