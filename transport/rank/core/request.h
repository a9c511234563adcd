/* The library's own requests, which MPI cannot tell from UCX's. */
#ifndef TRANSPORT_RANK_CORE_REQUEST_H
#define TRANSPORT_RANK_CORE_REQUEST_H

#include "transport/rank/core/buffer.h"
#include "transport/rank/core/wire.h"
#include "transport/rank/ucx/worker.h"

struct request;
typedef void request_notify(struct request *request);

struct request {
    struct request *prev, *next; /* in one list at a time: a worker's or a peer's */
    struct worker *worker;
    struct buffer buffer;
    ucs_status_t status;
    uint8_t holds; /* how many things must still happen before it finishes */
    bool starting; /* the call that made it has not returned, and will finish it if it can */
    bool complete, released;

    request_notify *notify; /* tells MPI; NULL if MPI asked for no callback */
    union {
        ucp_send_callback_t plain;
        ucp_send_nbx_callback_t send;
        ucp_tag_recv_nbx_callback_t receive;
    } callback;
    void *user_data;
    void *twin; /* a receive's double in UCX, until one route wins */

    union {
        struct {
            struct wire_header envelope;
            ucp_dt_iov_t parts[2]; /* an active message's header and data */
        };
        struct {
            ucp_tag_t tag, tag_mask;
            ucp_tag_recv_info_t received;
            bool posted;      /* it is in its worker's list of that name */
            bool withdrawing; /* the twin is being cancelled by us and not by MPI */
        };
    };
    /* Last, so that it lies just before MPI's part, where UCX's requests have data as well. */
    uintptr_t seal;
};

/* A request with one hold, `starting` set, and its buffer not yet open. `holder` says
 * whether the caller holds the worker. */
struct request *request_create(struct worker *worker, bool holder);

/* What MPI knows the request by. */
static inline void *request_handle(struct request *request)
{
    return request + 1;
}

/* Leave a request that is in no list for its worker's holder to finish. Under the gateway lock. */
void request_queue(struct request *request);

/* Take one hold away, under the gateway lock. The last one queues the request. */
void request_drop_hold(struct request *request);

/* Close the buffer and tell MPI, which may release the request. For the worker's holder, outside
 * the gateway lock. */
void request_finish(struct request *request);

/* The same for all that are queued. Returns whether there were any. */
bool request_finish_all(struct worker *worker);

/* Close the buffer and free a request that MPI has not seen. */
void request_discard(struct request *request);

#endif
