/* The operations. Each serves its v form too, and reduce_scatter its block form. */
#ifndef TRANSPORT_RANK_COLLECTIVES_OPERATIONS_H
#define TRANSPORT_RANK_COLLECTIVES_OPERATIONS_H

#include "transport/rank/collectives/collective_call.h"

/* Every rank ends with the same data: broadcast.c */
extern const struct collective operation_barrier, operation_bcast, operation_allgather;

/* Data is combined: reduce.c */
extern const struct collective operation_reduce, operation_allreduce, operation_reduce_scatter,
    operation_scan, operation_exscan;

/* Each block has one destination: alltoall.c */
extern const struct collective operation_gather, operation_scatter, operation_alltoall;

#endif
