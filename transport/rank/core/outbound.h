/* Turns routed sends into frames, within each peer's window and credit, and writes them.
 * Everything here is called under the gateway lock. */
#ifndef TRANSPORT_RANK_CORE_OUTBOUND_H
#define TRANSPORT_RANK_CORE_OUTBOUND_H

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/core/parcel.h"
#include "transport/rank/core/rank_request.h"

/* Queue a send whose envelope has its kind, mailbox, and tag or handler. Its hold is dropped when
 * the kernel has its last byte and, if it is synchronous, it has been matched. */
void outbound_send(struct peer *peer, struct request *send);

/* Queue a frame with no piece, ahead of all messages. Once it is written, a hold is dropped on
 * `waiting`, unless that is nullptr. */
void outbound_signal(struct peer *peer, struct wire_header header, struct request *waiting);

/* Queue a parcel, which is freed once it is written. */
void outbound_parcel(struct parcel *parcel);
bool outbound_has_parcels(void);

/* Handle a WIRE_MATCHED or a WIRE_RETURN frame from the peer. */
void outbound_matched(struct peer *peer, uint32_t id);
void outbound_returned(struct peer *peer, uint64_t window, uint64_t credit);

/* Write what the socket will take. Returns whether it took anything. */
bool outbound_write(void);

#endif
