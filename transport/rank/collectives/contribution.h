/* What a rank contributes to one segment, and how the contributions of neighbouring members merge:
 * by a reduction, or by lying side by side in a staging buffer. */
#ifndef TRANSPORT_RANK_COLLECTIVES_CONTRIBUTION_H
#define TRANSPORT_RANK_COLLECTIVES_CONTRIBUTION_H

#include "transport/rank/collectives/pipeline.h"
#include "transport/rank/collectives/team.h"

/* The merged contributions of some consecutive members. */
struct part {
    struct data data;
    bool writable;
};

struct contribution {
    struct segment *segment;
    struct part held; /* this rank's own at first; patterns replace it as they merge */
    MPI_Op op;        /* MPI_OP_NULL for staging */

    /* The ranks' blocks, by position, form one string of bytes, and `stage` holds the part of it
     * that begins at `stage_start`. Without `offsets` every part is empty, as in a barrier. */
    const size_t *offsets;
    struct data stage;
    size_t stage_start;
};

/* Room for the part of the members from `low` up to but not including `high`. */
struct part contribution_room(const struct contribution *contribution, const struct team *team,
                              int low, int high);

/* Add the steps that merge two neighbouring parts. May overwrite `right` if it is writable. */
struct part contribution_merge(const struct contribution *contribution, struct part left,
                               struct part right);

#endif
