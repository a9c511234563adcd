/* The manager's side of its back end: getting the job's nodes, starting a helper on each, holding
 * the job to the time that it asked for, and giving the nodes back. */
#ifndef GRAM_MANAGER_LAUNCH_H
#define GRAM_MANAGER_LAUNCH_H

#include "gram/backend/allocation.h"
#include "gram/manager/context.h"

/* `allocation` is empty, and must outlive the launch. */
struct launch *launch_create(struct manager *manager, struct allocation *allocation);

/* Ask for nodes. Now or later this leads to nodes_take_placement() and the helpers' start, or the
 * site's sub-jobs are refused. */
void launch_begin(struct launch *launch);

/* The ranks have started, so their time limits begin to run. */
void launch_note_start(struct launch *launch);

/* A scheduler that ends a job kills its ranks and helpers, and the user must hear of the cause
 * rather than of that. So this takes the site's event if it tells of a failure, or follows one that
 * does, and returns true. They are emitted once the back end has said what it knows. */
bool launch_holds_back(struct launch *launch, json_t *event);

/* Whether a failure is being held back in that way. */
bool launch_is_inquiring(const struct launch *launch);

/* No rank runs any more. May be repeated. */
void launch_release(struct launch *launch);

void launch_destroy(struct launch *launch);

#endif
