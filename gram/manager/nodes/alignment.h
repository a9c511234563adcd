/* Starting together with the other sites, without holding a scheduler's nodes idle.
 *
 * A site takes up the nodes that it is granted only once its files are in and every other site has
 * nodes too. Until then it may give them back, and queue again for the time at which the others
 * expect theirs. Sites tell each other where they stand in event_waiting. */
#ifndef GRAM_MANAGER_NODES_ALIGNMENT_H
#define GRAM_MANAGER_NODES_ALIGNMENT_H

#include "gram/backend/allocation.h"
#include "gram/manager/site_job.h"

/* Call before the allocator's place(). Both arguments must outlive it. */
struct alignment *alignment_create(struct site_job *job, struct allocation *allocation);

/* The allocation's `waiting` and `granted` handlers. */
void alignment_note_queued(struct alignment *alignment, const char *reason, const char *id);
void alignment_note_granted(struct alignment *alignment, const char *id);

/* Call every second, and whenever the job's state may have changed. `is_staged`: the site has the
 * job's files. */
void alignment_review(struct alignment *alignment, bool is_staged);

/* Seconds for which the site has held nodes so far, over all its grants. */
double alignment_idle_seconds(const struct alignment *alignment);

/* Accepts nullptr. */
void alignment_destroy(struct alignment *alignment);

#endif
