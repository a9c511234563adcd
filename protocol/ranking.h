/* The numbers that a job's ranks get, once it is known which sub-jobs take part.
 *
 * The shared MPI_COMM_WORLD comes first, in the order of its sub-jobs, so a rank's number in the
 * job is its number there. Each independent sub-job follows, as a world of its own. */
#ifndef PROTOCOL_RANKING_H
#define PROTOCOL_RANKING_H

#include "protocol/event.h"
#include "protocol/plan.h"

struct world {
    uint32_t first, size;
};

struct ranked_subjob {
    bool included;
    uint32_t first_rank;
    struct world world;
};

struct ranking {
    struct ranked_subjob *subjobs; /* as in the plan */
    uint32_t rank_count;
    uint32_t *site_of; /* by rank */
};

/* With a nullptr `release`, all sub-jobs take part. */
struct ranking *ranking_create(const struct plan *plan, const struct event_release *release);

/* Accepts nullptr. */
void ranking_destroy(struct ranking *ranking);

#endif
