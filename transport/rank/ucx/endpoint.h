/* Addresses and endpoints. In a job that routes anything, MPI's addresses get a prefix that names
 * the rank, and its endpoints are the library's, so that each send knows where it is going. */
#ifndef TRANSPORT_RANK_UCX_ENDPOINT_H
#define TRANSPORT_RANK_UCX_ENDPOINT_H

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/ucx/worker.h"

/* MPICH 5 copies this much from every address, whatever its length. */
enum { ADDRESS_ROOM = 4096 };

struct endpoint {
    ucp_ep_h real;     /* nullptr if the rank is reached through the gateway */
    struct peer *peer; /* nullptr if the rank is reached through UCX */
    struct worker *worker;
    uint16_t remote_worker;
    struct rank_traffic *traffic; /* nullptr for the rank itself */
};

/* Set in the handles of the library's endpoints; UCX's are aligned. */
enum { ENDPOINT_MARK = 1 };

/* Returns nullptr for one of UCX's endpoints. */
static inline struct endpoint *endpoint_find(ucp_ep_h handle)
{
    return (uintptr_t)handle & ENDPOINT_MARK ? (struct endpoint *)((char *)handle - ENDPOINT_MARK)
                                             : nullptr;
}

/* Count one message for the job's report. */
void endpoint_count(const struct endpoint *endpoint, size_t bytes);

#endif
