/* Asking a back end whether its scheduler caused a failure, before anyone else hears of that. */
#ifndef GRAM_MANAGER_NODES_FAILURE_CAUSE_H
#define GRAM_MANAGER_NODES_FAILURE_CAUSE_H

#include "gram/backend/allocation.h"
#include "gram/manager/site_job.h"

/* `stop_nodes` is called when the job cannot go on, whatever the answer. */
struct failure_cause *failure_cause_create(struct site_job *job, struct allocation *allocation,
                                           task_function *stop_nodes, void *context);

/* Whether it has taken over an event that the site was about to emit. */
bool failure_cause_takes(struct failure_cause *cause, json_t *event);

bool failure_cause_is_open(const struct failure_cause *cause);

/* Emit the verdict, unless it is NULL, and then the events that were taken. */
void failure_cause_conclude(struct failure_cause *cause, const struct verdict *verdict);

/* Accepts NULL. */
void failure_cause_destroy(struct failure_cause *cause);

#endif
