/* Relaying between two channels. */
#ifndef COMMON_IO_SPLICE_H
#define COMMON_IO_SPLICE_H

#include "common/io/channel.h"

/* Move what `from` holds if `to` has room, and pass on the end of the input. */
void splice_move(struct channel *from, struct channel *to);

/* Take over both channels and relay in both directions until both have finished, or one fails.
 * They are then destroyed, and `finished`, which may be nullptr, is called. */
void splice_channels(struct channel *a, struct channel *b, task_function *finished, void *context);

/* Pass an HTTP request's body on to `server`, the same request made again. Once its answer has
 * begun, give `client` the same status, splice the two as above, and return true. Until then both
 * stay the caller's, who calls again whenever either has news. */
bool splice_request(struct channel *client, struct channel *server);

#endif
