/* The socket to the site's gateway, and the state of each rank that is reached through it. */
#ifndef TRANSPORT_RANK_CORE_GATEWAY_SOCKET_H
#define TRANSPORT_RANK_CORE_GATEWAY_SOCKET_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

/* Two allowances bound what is on its way to a peer. The window covers frames that the peer has
 * not read, which sit in gateways. The credit covers pieces of messages that have not met their
 * receive, which sit in the peer's memory. */
struct peer {
    uint32_t rank;

    /* Sending. */
    uint32_t next_id;
    int64_t window, credit; /* what is left of each */
    int64_t credit_limit;
    unsigned stalled_seconds;  /* a short message has lacked credit, and the peer is silent */
    unsigned doublings;        /* of the credit, after such stalls */
    struct request *queued;    /* not yet announced, in the order of sending */
    struct request *unmatched; /* announced; the rest of the body needs credit or a match */
    struct request *matched;   /* the rest of the body needs only window */
    struct request *written;   /* synchronous, and waiting for nothing but the match */
    struct peer *prev, *next;  /* among the peers that may have a frame to write */

    /* Receiving. */
    struct arrival *incomplete; /* messages of which more is to come */
    size_t window_owed, credit_owed;
};

extern int gateway_socket;

/* Take up the inherited socket if the job routes anything. Later calls do nothing. */
void gateway_open(void);

static inline bool gateway_is_open(void)
{
    return gateway_socket >= 0;
}

/* Returns nullptr for a rank that is not reached through the gateway. */
struct peer *gateway_peer(uint32_t rank);

/* The credit that this rank gives each peer. */
size_t gateway_credit_given(void);

/* One lock covers the socket, the peers, and routed messages under way. No callback of MPI's but
 * those of a datatype is called under it. */
void gateway_lock(void);
void gateway_unlock(void);

/* Neither waits: they return how many bytes moved, and end the rank if the gateway is gone. */
size_t gateway_read(struct iovec *parts, size_t count);
size_t gateway_write(struct iovec *parts, size_t count);

/* What this thread writes between these two calls may share a TCP packet. The thread must not wait
 * in between. */
void gateway_begin_batch(void);
void gateway_end_batch(void);

/* Sleep until there is something to read, or room for a write that fell short, or `other` (unless
 * it is -1) is readable, or the time is up. Needs no lock, and works without a gateway. */
void gateway_wait(int other, long nanoseconds);

/* Whether a thread is in that call. */
bool gateway_has_sleeper(void);

#endif
