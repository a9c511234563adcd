/* The memory that a message is sent from or received into, as a stream of bytes, whichever of
 * UCX's three kinds of datatype describes it. */
#ifndef TRANSPORT_RANK_CORE_BUFFER_H
#define TRANSPORT_RANK_CORE_BUFFER_H

#include "transport/rank/ucx/real.h"

#include <mpi.h>
#include <stdbool.h>

enum buffer_direction { BUFFER_SEND, BUFFER_RECEIVE };

/* The longest part of an element that buffer_put() keeps from one call to the next. */
enum { BUFFER_CARRY_MAX = 32 };

struct buffer {
    enum ucp_dt_type kind;
    size_t length;
    size_t offset; /* how far the stream has come */
    /* For device_holds(): the data, or the last part of it. */
    const void *sample;
    const MPI_Datatype *sample_type;
    union {
        char *bytes;
        struct {
            const ucp_dt_iov_t *part;
            size_t part_offset;
        };
        struct {
            const ucp_generic_dt_ops_t *operations;
            void *state;
            size_t carried;
            char carry[BUFFER_CARRY_MAX];
        };
    };
};

/* The datatype that a call's parameters name. */
ucp_datatype_t buffer_datatype(const ucp_request_param_t *parameters);

/* The length of the data in the send that this thread has just given to UCX. */
size_t buffer_length_sent(const void *memory, size_t count, ucp_datatype_t datatype);

/* `memory`, and for an iov the memory that it lists, must last until buffer_close(). */
void buffer_open(struct buffer *buffer, enum buffer_direction direction, const void *memory,
                 size_t count, ucp_datatype_t datatype);

/* End the rank if the memory is a GPU's. Call it once the message is known to be routed. */
void buffer_require_host(const struct buffer *buffer);

/* May call into MPI, so call it only from the thread that holds the buffer's worker. */
void buffer_close(struct buffer *buffer);

/* Where the next `length` bytes of the stream lie, which then count as passed; or NULL, with
 * nothing changed, if they do not lie together. */
char *buffer_claim(struct buffer *buffer, size_t length);

/* Copy out the next bytes, and return how many: `length`, or less to end on a whole element. */
size_t buffer_take(struct buffer *buffer, char *destination, size_t length);

/* Copy in the next bytes. BUFFER_CARRY_MAX bytes before `source` are used as scratch space.
 * Returns false if the datatype refuses the data. */
bool buffer_put(struct buffer *buffer, char *source, size_t length);

/* A datatype with which UCX unpacks into the open, generic `struct buffer` given as the memory.
 * UCX does not close that buffer, so it can still be used after the receive is withdrawn. */
ucp_datatype_t buffer_proxy_datatype(void);

#endif
