/* UCX's three kinds of datatype, as the core's buffers. */
#ifndef TRANSPORT_RANK_UCX_DATATYPE_H
#define TRANSPORT_RANK_UCX_DATATYPE_H

#include "transport/rank/core/buffer.h"
#include "transport/rank/ucx/ucx_symbols.h"

#include <mpi.h>

struct datatype {
    /* For device_holds(): the data, or the last part of it. */
    const void *sample;
    const MPI_Datatype *sample_type;
    /* Set only for a generic datatype. */
    const ucp_generic_dt_ops_t *operations;
    void *state;
};

/* The datatype that a call's parameters name. */
ucp_datatype_t datatype_of(const ucp_request_param_t *parameters);

/* The length of the data in the send that this thread has just given to UCX. */
size_t datatype_length_sent(const void *memory, size_t count, ucp_datatype_t datatype);

/* `record`, `memory`, and for an iov the memory that it lists, must last until the close. */
void datatype_open(struct datatype *record, struct buffer *buffer, enum buffer_direction direction,
                   const void *memory, size_t count, ucp_datatype_t datatype);

/* May call into MPI, so call it only from the thread that holds the buffer's worker. */
void datatype_close(struct buffer *buffer);

/* A datatype with which UCX unpacks into the open BUFFER_PACKED that is given as the memory.
 * UCX does not close that buffer, so it can still be used after the receive is withdrawn. */
ucp_datatype_t datatype_proxy(void);

#endif
