/* What the libraries in two ranks say to each other, inside the gateways' frames. The two have
 * the same byte order, which is checked as MPI starts. */
#ifndef TRANSPORT_RANK_CORE_WIRE_HEADER_H
#define TRANSPORT_RANK_CORE_WIRE_HEADER_H

#include "transport/gateway/rank_contract.h"

#include <stddef.h>

enum wire_kind {
    /* These begin a message, and carry the first piece of its body if they can. */
    WIRE_TAGGED,
    WIRE_SYNCHRONOUS, /* tagged, and the sender waits for WIRE_MATCHED whatever the length */
    WIRE_ACTIVE,

    WIRE_PIECE,   /* more of the body of message `id` */
    WIRE_MATCHED, /* message `id` has met its receive, so the rest of it needs no credit */
    WIRE_RETURN,  /* gives back window and credit */
    WIRE_PARCEL,  /* no part of a message: see parcel.h. `mailbox` is its box */
};

struct wire_header {
    struct rank_frame frame;
    uint8_t kind;
    uint8_t on_credit; /* the sender spent wire_cost() of its credit on this frame */
    uint16_t mailbox;  /* the receiver's, by index */
    uint32_t id;       /* counts the messages of one pair in one direction */
    union {
        struct {
            uint64_t length; /* of the whole body */
            union {
                uint64_t tag;
                struct {
                    uint32_t handler;
                    uint32_t header_length; /* the body begins with the handler's own header */
                };
            };
        };
        struct {
            uint64_t window, credit;
        };
    };
};

enum {
    /* A multiple of every common element size, since MPICH unpacks whole elements only, and
     * room for a segment of a collective operation. */
    WIRE_PIECE_MAX = 270 << 10,
    /* What a receiver spends on keeping a piece, beyond its bytes. */
    WIRE_PIECE_OVERHEAD = 192,
    /* The most that a rank leaves unread at one peer: 1 Gbit/s at a round trip of 200 ms. */
    WIRE_WINDOW = 31 << 20,
};

static_assert(WIRE_PIECE_MAX + sizeof(struct wire_header) <= RANK_FRAME_MAX, "a piece fits");
static_assert(WIRE_WINDOW + 2 * RANK_FRAME_MAX < RANK_UNREAD_MAX, "the gateway takes a window");

static inline size_t wire_piece_length(const struct wire_header *header)
{
    return sizeof header->frame + header->frame.length - sizeof *header;
}

static inline void wire_set_piece_length(struct wire_header *header, size_t length)
{
    header->frame.length = (uint32_t)(sizeof *header - sizeof header->frame + length);
}

/* What a frame with a piece of this length takes of the window, and of the credit. */
static inline size_t wire_cost(size_t piece_length)
{
    return piece_length + WIRE_PIECE_OVERHEAD;
}

#endif
