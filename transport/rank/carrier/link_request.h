/* The link's requests, which behave as UCX's: one that was released still calls back. */
#ifndef TRANSPORT_RANK_CARRIER_LINK_REQUEST_H
#define TRANSPORT_RANK_CARRIER_LINK_REQUEST_H

#include "transport/rank/carrier/link_data.h"
#include "transport/rank/carrier/link_wire.h"

struct link_request {
    struct transfer transfer; /* of a send; first, so that a cast leads back here */
    struct link_request *prev, *next;
    struct link_data data;
    void *envelope, *packed; /* of a send; freed as it ends */
    ucp_tag_t tag, mask;     /* of a receive */
    ucp_tag_recv_info_t found;
    ucs_status_t status;
    bool complete, released;

    /* At most one of these is set. */
    ucp_send_callback_t on_sent_plainly;
    ucp_send_nbx_callback_t on_sent;
    ucp_tag_recv_nbx_callback_t on_received;
    void *user_data;
    uintptr_t no_seal; /* 0, where a struct operation has its seal */
};

/* `parameters` may be nullptr. */
struct link_request *link_request_create(enum buffer_direction direction, const void *memory,
                                         size_t count, ucp_datatype_t datatype,
                                         const ucp_request_param_t *parameters);

static inline void *link_request_handle(struct link_request *request)
{
    return request + 1;
}

static inline struct link_request *link_request_of(void *handle)
{
    return (struct link_request *)handle - 1;
}

/* Close its data and call back. */
void link_request_finish(struct link_request *request);

/* Have link_request_finish_queued() do that: MPICH is not ready for a callback until it has the
 * handle. That function returns how many there were. */
void link_request_queue(struct link_request *request);
unsigned link_request_finish_queued(void);

/* Close and free a request that MPI has not seen. */
void link_request_discard(struct link_request *request);

/* As ucp_request_release(), ucp_request_free() and ucp_request_check_status(). */
void link_request_release(void *handle);
void link_request_free(void *handle);
ucs_status_t link_request_status(void *handle);

#endif
