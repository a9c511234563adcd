/* The core's requests, wrapped so that MPI cannot tell them from UCX's. */
#ifndef TRANSPORT_RANK_UCX_OPERATION_H
#define TRANSPORT_RANK_UCX_OPERATION_H

#include "transport/rank/core/rank_request.h"
#include "transport/rank/ucx/datatype.h"
#include "transport/rank/ucx/worker.h"

struct operation {
    struct request request; /* first, so that operation_of() is a cast */
    struct datatype datatype;
    ucs_status_t status;
    bool complete, released;
    bool withdrawing; /* the twin is being cancelled by us and not by MPI */

    void (*notify)(
        struct operation *operation); /* tells MPI; nullptr if it asked for no callback */
    union {
        ucp_send_callback_t plain;
        ucp_send_nbx_callback_t send;
        ucp_tag_recv_nbx_callback_t receive;
    } callback;
    void *user_data;
    void *twin;            /* a receive's copy in UCX, until one route wins */
    ucp_dt_iov_t parts[2]; /* an active message's header and data */
    /* Tells our requests from UCX's. It is last, so that it lies just before MPI's part, where
     * UCX's requests have readable data too. */
    uintptr_t seal;
};

/* As request_init(). `holder` says whether the caller holds the worker. */
struct operation *operation_create(struct worker *worker, bool holder);

/* Open its buffer. `memory`, and for an iov the memory that it lists, must last until it ends. */
void operation_open(struct operation *operation, enum buffer_direction direction,
                    const void *memory, size_t count, ucp_datatype_t datatype);

static inline struct operation *operation_of(const struct request *request)
{
    return (struct operation *)request;
}

/* The request handle that MPI is given. */
static inline void *operation_handle(struct operation *operation)
{
    return operation + 1;
}

/* Close the buffer and tell MPI, which may release it. For the worker's holder, outside the gateway
 * lock. */
void operation_finish(struct operation *operation);

/* The same for all that are queued. Returns whether there were any. */
bool operation_finish_all(struct worker *worker);

/* Close the buffer and free an operation that MPI has not seen. */
void operation_discard(struct operation *operation);

#endif
