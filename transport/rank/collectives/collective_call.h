/* The arguments of one call of a collective operation. */
#ifndef TRANSPORT_RANK_COLLECTIVES_COLLECTIVE_CALL_H
#define TRANSPORT_RANK_COLLECTIVES_COLLECTIVE_CALL_H

#include "transport/rank/collectives/pipeline.h"

/* A send or receive buffer: one block, or one for each rank. */
struct blocks {
    const void *buffer;
    MPI_Datatype type;
    MPI_Count count;                    /* of the only block, or of each unless it `varies` */
    const void *counts, *displacements; /* by rank: MPI_Count and MPI_Aint if `wide`, else int */
    bool varies, wide;
    struct element element; /* set by call_check(), if this rank uses the buffer */
};

struct collective_call {
    struct blocks send, receive;
    MPI_Op op;
    int root;
    const struct site_map *topology;
};

/* How an operation uses a buffer. */
enum use {
    USE_NONE,
    USE_ONE,          /* a block */
    USE_ONE_AT_ROOT,  /* the same, at the root alone */
    USE_OWN,          /* a block, of this rank's count */
    USE_SUM,          /* a block, of the sum of all ranks' counts */
    USE_EACH,         /* a block for each rank */
    USE_EACH_AT_ROOT, /* the same, at the root alone */
};

struct collective {
    enum use send, receive;
    bool rooted, reduces;
    /* Adds the segments, and returns what pipeline_finish() does. */
    int (*run)(const struct collective_call *call, struct pipeline *pipeline);
};

/* Called once, at the start of MPI. */
void call_start(void);

/* Check the arguments, and fill in each buffer's `element`. Returns false if MPICH would refuse the
 * arguments; no error handler is called. */
bool call_check(struct collective_call *call, const struct collective *operation);

static inline bool blocks_in_place(const struct blocks *blocks)
{
    return blocks->buffer == MPI_IN_PLACE;
}

/* The block of a buffer that has only one. */
struct data blocks_whole(const struct blocks *blocks);

/* The block of `rank`, in a buffer that has one for each rank. */
struct data blocks_at(const struct blocks *blocks, int rank);

MPI_Count blocks_count(const struct blocks *blocks, int rank);

#endif
