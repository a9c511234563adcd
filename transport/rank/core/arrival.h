/* A routed message at its receiver, from its envelope until its last byte is in the receive's
 * buffer. Everything here is called under the gateway lock. */
#ifndef TRANSPORT_RANK_CORE_ARRIVAL_H
#define TRANSPORT_RANK_CORE_ARRIVAL_H

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/core/rank_request.h"

struct arrival {
    struct arrival *prev, *next; /* in a mailbox's list, until it is matched */
    struct arrival *prev_incomplete, *next_incomplete;
    struct peer *peer;
    struct request *receive;    /* nullptr until it is matched */
    struct early_piece *pieces; /* pieces not yet copied to the receive */
    uint64_t tag, length;
    uint64_t announced; /* bytes of the body in the frames whose headers have been read */
    uint32_t id;
    bool synchronous;
    bool incomplete; /* a frame of it has not been read to its end */
};

/* Begin the message that `envelope` announces. It is freed once it is both complete and matched. */
struct arrival *arrival_create(struct peer *peer, const struct wire_header *envelope);

/* The incomplete message that a piece belongs to, or nullptr. */
struct arrival *arrival_find(struct peer *peer, uint32_t id);

/* Each frame of a message, its envelope too, takes these two calls, with no other frame between.
 * arrival_begin_frame() returns where to read the frame's piece to; call arrival_end_frame() once
 * the piece has been read. */
char *arrival_begin_frame(struct arrival *arrival, const struct wire_header *header);
void arrival_end_frame(struct arrival *arrival, const struct wire_header *header);

/* Give the message, which must be in no mailbox's list, to `receive`. The request finishes when it
 * has the whole message and any synchronous sender has been told. */
void arrival_match(struct arrival *arrival, struct request *receive);

#endif
