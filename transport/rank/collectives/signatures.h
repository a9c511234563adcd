/* Part of collective.c, which includes it once for the int and once for the large-count forms. */

#define REDUCTION(name, operation)                                                                 \
    COLLECTIVE(                                                                                    \
        NAME(name), operation,                                                                     \
        (const void *in, void *out, COUNT count, any_handle type, any_handle op, any_handle comm), \
        (in, out, count, type, op, comm), .send = EQUAL(in, count, type),                          \
        .receive = EQUAL(out, count, type), .op = (MPI_Op)op)

#define ROOTED(name, operation)                                                                    \
    COLLECTIVE(NAME(name), operation,                                                              \
               (const void *in, COUNT in_count, any_handle in_type, void *out, COUNT out_count,    \
                any_handle out_type, int root, any_handle comm),                                   \
               (in, in_count, in_type, out, out_count, out_type, root, comm),                      \
               .send = EQUAL(in, in_count, in_type), .receive = EQUAL(out, out_count, out_type),   \
               .root = root)

#define ROOTLESS(name, operation)                                                                  \
    COLLECTIVE(NAME(name), operation,                                                              \
               (const void *in, COUNT in_count, any_handle in_type, void *out, COUNT out_count,    \
                any_handle out_type, any_handle comm),                                             \
               (in, in_count, in_type, out, out_count, out_type, comm),                            \
               .send = EQUAL(in, in_count, in_type), .receive = EQUAL(out, out_count, out_type))

REDUCTION(Allreduce, operation_allreduce)
REDUCTION(Scan, operation_scan)
REDUCTION(Exscan, operation_exscan)
REDUCTION(Reduce_scatter_block, operation_reduce_scatter)
ROOTED(Gather, operation_gather)
ROOTED(Scatter, operation_scatter)
ROOTLESS(Allgather, operation_allgather)
ROOTLESS(Alltoall, operation_alltoall)

COLLECTIVE(NAME(Bcast), operation_bcast,
           (void *buffer, COUNT count, any_handle type, int root, any_handle comm),
           (buffer, count, type, root, comm), .receive = EQUAL(buffer, count, type), .root = root)

COLLECTIVE(NAME(Reduce), operation_reduce,
           (const void *in, void *out, COUNT count, any_handle type, any_handle op, int root,
            any_handle comm),
           (in, out, count, type, op, root, comm), .send = EQUAL(in, count, type),
           .receive = EQUAL(out, count, type), .op = (MPI_Op)op, .root = root)

COLLECTIVE(NAME(Reduce_scatter), operation_reduce_scatter,
           (const void *in, void *out, const COUNT *counts, any_handle type, any_handle op,
            any_handle comm),
           (in, out, counts, type, op, comm), .send = VARYING(in, counts, nullptr, type),
           .receive = VARYING(out, counts, nullptr, type), .op = (MPI_Op)op)

COLLECTIVE(NAME(Gatherv), operation_gather,
           (const void *in, COUNT in_count, any_handle in_type, void *out, const COUNT *out_counts,
            const OFFSET *out_offsets, any_handle out_type, int root, any_handle comm),
           (in, in_count, in_type, out, out_counts, out_offsets, out_type, root, comm),
           .send = EQUAL(in, in_count, in_type),
           .receive = VARYING(out, out_counts, out_offsets, out_type), .root = root)

COLLECTIVE(NAME(Scatterv), operation_scatter,
           (const void *in, const COUNT *in_counts, const OFFSET *in_offsets, any_handle in_type,
            void *out, COUNT out_count, any_handle out_type, int root, any_handle comm),
           (in, in_counts, in_offsets, in_type, out, out_count, out_type, root, comm),
           .send = VARYING(in, in_counts, in_offsets, in_type),
           .receive = EQUAL(out, out_count, out_type), .root = root)

COLLECTIVE(NAME(Allgatherv), operation_allgather,
           (const void *in, COUNT in_count, any_handle in_type, void *out, const COUNT *out_counts,
            const OFFSET *out_offsets, any_handle out_type, any_handle comm),
           (in, in_count, in_type, out, out_counts, out_offsets, out_type, comm),
           .send = EQUAL(in, in_count, in_type),
           .receive = VARYING(out, out_counts, out_offsets, out_type))

COLLECTIVE(NAME(Alltoallv), operation_alltoall,
           (const void *in, const COUNT *in_counts, const OFFSET *in_offsets, any_handle in_type,
            void *out, const COUNT *out_counts, const OFFSET *out_offsets, any_handle out_type,
            any_handle comm),
           (in, in_counts, in_offsets, in_type, out, out_counts, out_offsets, out_type, comm),
           .send = VARYING(in, in_counts, in_offsets, in_type),
           .receive = VARYING(out, out_counts, out_offsets, out_type))

#undef NAME
#undef COUNT
#undef OFFSET
