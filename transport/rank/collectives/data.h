/* Buffers with MPI datatypes, and the packed bytes that they stand for. Ranks may describe the same
 * data with different types, so packed bytes are all that they can agree on. */
#ifndef TRANSPORT_RANK_COLLECTIVES_DATA_H
#define TRANSPORT_RANK_COLLECTIVES_DATA_H

#include "transport/rank/front/mpi_library.h"

#include <stddef.h>

struct element {
    MPI_Datatype type;
    MPI_Count size, extent, true_lb, true_extent;
    bool dense; /* an array of them is its own packed form */
};

struct data {
    char *base; /* may be MPI_BOTTOM */
    MPI_Count count;
    const struct element *element;
};

/* Describe a valid, committed type. */
struct element data_element(MPI_Datatype type);

struct data data_bytes(void *base, size_t size);

/* `count` elements, from the one at index `first`, which may lie outside `data`. */
struct data data_slice(struct data data, MPI_Count first, MPI_Count count);

/* The packed size. */
size_t data_size(struct data data);

/* The memory from the lowest byte of `data` to the highest. Sets `start` to where that begins,
 * relative to the base. */
size_t data_footprint(struct data data, MPI_Count *start);

/* Copy all of `from` to the start of `to`, which is at least as large. */
void data_copy(struct data to, struct data from);

/* Packs a buffer, or unpacks into one, in pieces that may end within an element. Set `data` and
 * zero the rest. It holds memory only while it is within an element. */
struct stream {
    struct data data;
    size_t position; /* in packed bytes */
    char *partial;   /* the packed element that `position` is within */
};

void stream_read(struct stream *stream, char *to, size_t size);
void stream_write(struct stream *stream, const char *from, size_t size);
void stream_close(struct stream *stream);

#endif
