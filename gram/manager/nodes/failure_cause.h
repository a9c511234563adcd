/* Asking a back end whether its scheduler caused a failure, before the failure is broadcast. */
#ifndef GRAM_MANAGER_NODES_FAILURE_CAUSE_H
#define GRAM_MANAGER_NODES_FAILURE_CAUSE_H

#include "gram/backend/allocation.h"
#include "gram/manager/site_job.h"

/* `stop_nodes` is called when the job cannot go on, whatever the answer. */
struct failure_cause *failure_cause_create(struct site_job *job, struct allocation *allocation,
                                           task_function *stop_nodes, void *context);

/* Offer an event that the site is about to emit. Returns true if it is taken, to be emitted by
 * failure_cause_conclude(). */
bool failure_cause_takes(struct failure_cause *cause, json_t *event);

/* True while events are held for the back end's answer. */
bool failure_cause_is_open(const struct failure_cause *cause);

/* Emit the verdict, unless it is nullptr, and then the events that were taken. */
void failure_cause_conclude(struct failure_cause *cause, const struct verdict *verdict);

/* Accepts nullptr. */
void failure_cause_destroy(struct failure_cause *cause);

#endif
