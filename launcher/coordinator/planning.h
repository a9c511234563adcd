/* From the job as it was described to the plan: which sites there are, and which sub-jobs each has.
 */
#ifndef LAUNCHER_COORDINATOR_PLANNING_H
#define LAUNCHER_COORDINATOR_PLANNING_H

#include "launcher/coordinator/attempt.h"

/* Fill in the run's plan, with a new id, and the attempt's routes. Even on failure both are
 * consistent, and planning_clear() frees them. */
int planning_make(struct attempt *attempt, struct error *err);

/* The same from the plan that a record holds. */
int planning_restore(struct attempt *attempt, json_t *plan, struct error *err);

void planning_clear(struct attempt *attempt);

/* Replace this site's sub-jobs with their alternatives. Returns whether any had one. */
bool planning_take_alternatives(struct run *run, unsigned site);

#endif
