/* The manager's side of its back end: getting the job's nodes, starting a helper on each, holding
 * the job to the time that it asked for, and giving the nodes back. */
#ifndef GRAM_MANAGER_NODES_BACKEND_DRIVER_H
#define GRAM_MANAGER_NODES_BACKEND_DRIVER_H

#include "gram/backend/allocation.h"
#include "gram/manager/site_job.h"

/* `allocation` is empty, and must outlive the launch. */
struct backend_driver *driver_create(struct manager *manager, struct allocation *allocation);

/* Ask for nodes. Now or later this leads to nodes_take_placement() and the helpers' start, or the
 * site's sub-jobs are refused. */
void driver_begin(struct backend_driver *driver);

/* The ranks have started, so their time limits begin to run. */
void driver_note_start(struct backend_driver *driver);

/* A scheduler that ends a job kills its ranks and helpers, and the user must hear of the cause
 * rather than of that. So this takes the site's event if it tells of a failure, or follows one that
 * does, and returns true. They are emitted once the back end has said what it knows. */
bool driver_holds_back(struct backend_driver *driver, json_t *event);

/* Whether a failure is being held back in that way. */
bool driver_is_inquiring(const struct backend_driver *driver);

/* No rank runs any more. May be repeated. */
void driver_release(struct backend_driver *driver);

void driver_destroy(struct backend_driver *driver);

#endif
