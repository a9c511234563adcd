/* How the link uses the program's MPI. Each message has an envelope, which goes into a ring of
 * wildcard receives, in the order of its sender. A short body is part of it. A long or synchronous
 * one is sent beside it under a tag of its own, and received once its place is known. */
#ifndef TRANSPORT_RANK_CARRIER_LINK_WIRE_H
#define TRANSPORT_RANK_CARRIER_LINK_WIRE_H

#include "transport/rank/carrier/attach.h"

enum envelope_kind { ENVELOPE_TAGGED, ENVELOPE_ACTIVE };

/* An active message's header follows it, and then a short body. */
struct envelope {
    uint64_t tag; /* or an active message's handler */
    uint64_t length;
    int32_t source;
    int32_t body_tag; /* 0 if the body is here */
    uint32_t header_length;
    uint32_t kind;
};

enum { ENVELOPE_MAX = 8192 + 256 };

/* Some sends or receives of the program's MPI, which end as one. */
struct transfer {
    unsigned waiting;
    void (*done)(struct transfer *transfer); /* called from link_wire_advance() */
};

/* As in struct vendor_calls. After the stop there can be no other start. */
int link_wire_start(const struct vendor_calls *calls, int rank, int size);
void link_wire_stop(void);

/* Add to `transfer`, unless the send ends at once. */
void link_wire_send_envelope(struct transfer *transfer, const struct envelope *envelope,
                             size_t size, int peer);

/* Add to `transfer`. */
void link_wire_send_body(struct transfer *transfer, const struct envelope *envelope,
                         const char *body, int peer, bool synchronous);
void link_wire_receive_body(struct transfer *transfer, const struct envelope *envelope, char *body);

/* The next envelope, which lasts until the next call; or nullptr. */
const struct envelope *link_wire_next_envelope(void);

/* Finish the transfers that have ended. Returns 0 if there was no sign of any traffic. */
unsigned link_wire_advance(void);

#endif
