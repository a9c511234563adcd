/* The sockets of the site's ranks. They come by slot, and wait until the release has numbered the
 * ranks; transport/gateway/ then carries their frames. */
#ifndef GRAM_GATEWAY_RANK_SOCKETS_H
#define GRAM_GATEWAY_RANK_SOCKETS_H

#include "gram/gateway_protocol.h"
#include "protocol/plan.h"
#include "transport/overlay/overlay.h"

/* `overlay` and `plan` must outlive the result. */
struct rank_sockets *rank_sockets_create(struct event_base *loop, struct overlay *overlay,
                                         const struct plan *plan, unsigned site);

/* Take a slot's socket, in place of an earlier one. It is closed if the site has no such slot, or
 * its ranks have started. */
void rank_sockets_add(struct rank_sockets *sockets, size_t slot, int socket);

/* How many slots have been given a socket. */
size_t rank_sockets_count(const struct rank_sockets *sockets);

/* Only the first call counts. */
void rank_sockets_start(struct rank_sockets *sockets, const struct gateway_start *start);

/* See gateway_stalled_seconds(). */
unsigned rank_sockets_stalled_seconds(const struct rank_sockets *sockets, unsigned site);

/* Accepts nullptr. */
void rank_sockets_destroy(struct rank_sockets *sockets);

#endif
