/* A site's gateway: it carries frames between its own ranks' sockets and the other gateways.
 * transport/gateway/rank_contract.h says what ranks may expect of it. */
#ifndef TRANSPORT_GATEWAY_GATEWAY_H
#define TRANSPORT_GATEWAY_GATEWAY_H

#include "transport/overlay/overlay.h"

/* `site_of` gives the site of each of the job's `rank_count` ranks, and must outlive the gateway,
 * as must `overlay`. */
struct gateway *gateway_create(struct event_base *loop, struct overlay *overlay, unsigned self,
                               unsigned site_count, const uint32_t *site_of, uint32_t rank_count);

/* Take the socket of the job's rank `rank`. Its MPI_COMM_WORLD is the `world_size` ranks from
 * `world_first` on, and its frames number them from 0. */
void gateway_add_rank(struct gateway *gateway, struct channel *socket, uint32_t rank,
                      uint32_t world_first, uint32_t world_size);

/* For how long messages to that site have been waiting while none of their data arrived. */
unsigned gateway_stalled_seconds(const struct gateway *gateway, unsigned site);

/* Accepts nullptr. */
void gateway_destroy(struct gateway *gateway);

#endif
