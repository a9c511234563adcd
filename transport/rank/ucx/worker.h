/* MPI's UCX workers: one, or one for each of MPICH's virtual interfaces. MPICH lets one thread at
 * a time use a worker, and expects the worker's callbacks on that thread, its "holder". */
#ifndef TRANSPORT_RANK_UCX_WORKER_H
#define TRANSPORT_RANK_UCX_WORKER_H

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/core/rank_request.h"
#include "transport/rank/ucx/ucx_symbols.h"
#include "transport/rank/ucx/wakeup.h"

#include <stdatomic.h>

enum { WORKER_MAX = 256, WORKER_HANDLER_MAX = 8 };

/* An active-message handler, in the old form or the new. */
struct worker_handler {
    ucp_am_callback_t whole;
    ucp_am_recv_callback_t split;
    void *argument;
};

struct worker {
    struct mailbox mailbox; /* first, so that worker_of() is a cast */
    ucp_worker_h real;
    uint16_t index;
    struct wakeup wakeup;
    struct worker_handler handlers[WORKER_HANDLER_MAX];
    struct operation *spare; /* memory for the next operation; only the holder uses it */
};

/* In the order of creation, which is the same in all ranks. */
extern struct worker *workers[WORKER_MAX];
extern atomic_uint worker_count;

static inline struct worker *worker_of(struct mailbox *mailbox)
{
    return (struct worker *)mailbox;
}

/* Returns nullptr for a worker that is not MPI's. */
static inline struct worker *worker_find(ucp_worker_h handle)
{
    for (unsigned i = 0, count = worker_count; i < count; i++)
        if (workers[i]->real == handle)
            return workers[i];
    return nullptr;
}

/* The same, but nullptr too in a job that routes nothing, where UCX does all the work. */
static inline struct worker *worker_find_routing(ucp_worker_h handle)
{
    return gateway_is_open() ? worker_find(handle) : nullptr;
}

/* Move the worker's traffic on both routes, without waiting. Returns whether anything moved. */
bool worker_advance(struct worker *worker);

#endif
