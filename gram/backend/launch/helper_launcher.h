/* The half of a back end that starts the node helper on each of a job's nodes.
 *
 * Its functions run in the job manager's event loop, and must not wait for anything. */
#ifndef GRAM_BACKEND_LAUNCH_HELPER_LAUNCHER_H
#define GRAM_BACKEND_LAUNCH_HELPER_LAUNCHER_H

#include "gram/backend/allocation.h"

/* Only `start` is required. */
struct launcher {
    /* A variable that, on a node, starts with the head's address as the node sees it. */
    const char *head_variable;

    /* Start the helpers, most simply with allocation_run(). */
    int (*start)(struct allocation *allocation, struct error *err);
    /* The job has no more use for the helpers. */
    void (*release)(struct allocation *allocation);
    /* Free the allocation's `launcher_state`, which is not nullptr. */
    void (*clear)(struct allocation *allocation);
};

extern const struct launcher direct_launcher, ssh_launcher, holder_launcher, batch_job_launcher;

#endif
