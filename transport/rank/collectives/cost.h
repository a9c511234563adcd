/* The cost model. Callers pass only values that are equal on all ranks, so all choose alike. */
#ifndef TRANSPORT_RANK_COLLECTIVES_COST_H
#define TRANSPORT_RANK_COLLECTIVES_COST_H

#include <stddef.h>
#include <stdint.h>

/* Large buffers travel in segments of this size. */
enum { COST_SEGMENT_BYTES = 256 << 10 };

enum shape {
    SHAPE_DIRECT,        /* members send straight to each destination, in one step */
    SHAPE_DOUBLING,      /* the cube: neighbouring blocks of 1, 2, 4... members swap */
    SHAPE_DISSEMINATION, /* PM2I: each member sends to the one 1, 2, 4... places on */
    SHAPE_TREE,          /* binomial */
    SHAPE_RING,          /* each member passes segments on to its neighbour */
    SHAPE_SLICED,        /* members take turns to collect a segment and spread it, directly */
};

enum task {
    TASK_SPREAD,    /* direct, tree or ring */
    TASK_BROADCAST, /* the same, or sliced */
    TASK_REDUCE,    /* direct, tree or ring */
    TASK_ALLREDUCE, /* direct, doubling or sliced */
    TASK_ALLGATHER, /* direct, doubling or dissemination; `bytes` is one member's share */
    TASK_PREFIX,    /* direct or doubling */
};

/* As measured, so it changes from run to run. */
struct wan {
    uint32_t round_trip_us;
    uint32_t rate; /* KiB a second that a site can send, or 0 if no limit has been found */
};

/* The fastest shape among sites, and among the ranks of one site. All shapes but the ring combine
 * values in the same order, and whether a reduction uses the ring does not depend on `wan`. */
enum shape cost_among_sites(enum task task, int sites, size_t bytes, struct wan wan);
enum shape cost_within_site(enum task task, int ranks, size_t bytes);

/* The size of a sliced broadcast's segments. */
size_t cost_slice_bytes(int sites, size_t bytes);

/* Whether sparing a gateway this many small messages is worth a further hop within a site. */
bool cost_favours_relay(int64_t messages_saved);

#endif
