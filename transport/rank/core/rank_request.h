/* A routed send or receive, and the mailbox through which one thread at a time uses it. */
#ifndef TRANSPORT_RANK_CORE_RANK_REQUEST_H
#define TRANSPORT_RANK_CORE_RANK_REQUEST_H

#include "transport/rank/core/buffer.h"
#include "transport/rank/core/wire_header.h"

#include <stdatomic.h>

/* A rank has one, or one for each of its MPI's virtual interfaces. The thread that MPI lets use it
 * is its "holder". */
struct mailbox {
    /* Only the holder uses these. */
    struct request *posted;     /* receives that wait for a message, oldest first */
    struct arrival *unexpected; /* routed messages that wait for a receive, oldest first */

    /* Under the gateway lock, since any thread may read the socket. */
    struct arrival *unseen;               /* routed messages that the holder has yet to match */
    struct request *finished;             /* requests that MPI has yet to be told of */
    atomic_bool has_unseen, has_finished; /* to ask without the lock */
};

struct request {
    struct request *prev, *next; /* in one list at a time: a mailbox's or a peer's */
    struct mailbox *mailbox;
    struct buffer buffer;
    uint8_t holds;  /* how many things must still happen before it finishes */
    bool starting;  /* the call that made it has not returned, and will finish it if it can */
    bool truncated; /* the message does not fit the receive */
    bool posted;    /* it is in its mailbox's `posted` list */
    union {
        struct wire_header envelope; /* of a send, or an active message */
        struct {
            uint64_t tag, tag_mask;
            uint64_t sent_tag, sent_length; /* of the message that it has met */
        };
    };
};

/* Give the request one hold, and set `starting`. Its buffer is not yet open. */
static inline void request_init(struct request *request, struct mailbox *mailbox)
{
    request->mailbox = mailbox;
    request->holds = 1;
    request->starting = true;
    request->truncated = request->posted = false;
}

/* Leave a request that is in no list for its mailbox's holder to finish. Under the gateway lock. */
void request_queue(struct request *request);

/* Take one hold away, under the gateway lock. The last one queues the request. */
void request_drop_hold(struct request *request);

/* For the holder, outside the gateway lock: take the list of finished requests, which is nullptr if
 * there are none. */
struct request *request_take_finished(struct mailbox *mailbox);

#endif
