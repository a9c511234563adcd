/* Parcels: single frames that the libraries of two ranks exchange beside MPI's messages.
 *
 * Those from one rank to another arrive once and in order, also within a site. Any thread may move
 * them, inside an MPI call or not. They take no window or credit, so their users must bound them.
 */
#ifndef TRANSPORT_RANK_CORE_PARCEL_H
#define TRANSPORT_RANK_CORE_PARCEL_H

#include "transport/rank/core/wire_header.h"

/* One thread at a time takes from each box. */
enum parcel_box { PARCEL_REQUESTS, PARCEL_REPLIES, PARCEL_BOXES };

/* Release with free(). */
struct parcel {
    struct parcel *prev, *next;
    uint32_t peer; /* the destination's rank, or the source's once it has arrived */
    enum parcel_box box;
    size_t length; /* at most WIRE_PIECE_MAX */
    char bytes[];
};

/* A sender may lower `length` afterwards. */
struct parcel *parcel_create(enum parcel_box box, uint32_t peer, size_t length);

/* Accept parcels for this box from now on. Later calls do nothing. */
void parcel_open_box(enum parcel_box box);

/* Take the parcel over, and write what the socket will take. */
void parcel_send(struct parcel *parcel);

/* The oldest parcel in the box, or nullptr. Moves the socket's traffic, without waiting. */
struct parcel *parcel_take(enum parcel_box box);

/* Sleep for some milliseconds, or until parcel_take() may have work. Unless `eager`, that is only
 * when another thread has filled the box, so MPI's traffic does not wake this one. */
void parcel_wait(enum parcel_box box, bool eager);

/* Whether the socket has yet to take some of those that were sent. */
bool parcel_some_unsent(void);

/* For inbound.c, under the gateway lock. Returns false if the box is not open. */
bool parcel_deliver(struct parcel *parcel);

#endif
