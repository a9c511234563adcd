/* What keeps the collectives' messages between sites apart from the program's.
 *
 * A communicator of their own would cost round trips to create. Instead they travel on the user's
 * communicator, with one more bit set in the tag that MPICH hands to UCX. The top 16 bits of that
 * tag are MPICH's context id, whose own top bit is kept for spawned processes, which no job has. */
#ifndef TRANSPORT_RANK_UCX_PRIVATE_TAG_H
#define TRANSPORT_RANK_UCX_PRIVATE_TAG_H

#include <stdint.h>

enum { MARK_CONTEXT_SHIFT = 48 };

extern thread_local struct mark {
    bool wanted;      /* this thread's next send or receive belongs to a collective */
    uint16_t context; /* the context id of the last one that did */
} mark __attribute__((tls_model("initial-exec")));

/* The tag to use in place of `tag`, for every standard send and tagged receive that MPICH posts. */
static inline uint64_t mark_tag(uint64_t tag)
{
    if (!mark.wanted)
        return tag;
    mark.wanted = false;
    mark.context = (uint16_t)(tag >> MARK_CONTEXT_SHIFT);
    return tag | UINT64_C(1) << 63;
}

#endif
