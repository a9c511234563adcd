/* Removing what a job no longer needs, on a head or a node. A plan for that is JSON, so that it can
 * wait on disk until the job's results are safe elsewhere. */
#ifndef GASS_CLEANUP_PLAN_H
#define GASS_CLEANUP_PLAN_H

#include "gass/transfer/snapshot.h"

/* `folder`, which may be NULL, is the job's own: it goes if it ends up empty. */
json_t *cleanup_plan_create(const char *folder);
void cleanup_plan_folder(json_t *plan, const char *folder);

/* Remove this, whatever it holds. */
void cleanup_plan_remove(json_t *plan, const char *path);

/* These two act only within the job's own folder. */
void cleanup_plan_input(json_t *plan, const char *path);
void cleanup_plan_output(json_t *plan, const char *path);

/* Add the inputs that a plan with a "stamp" lists: it knows them by that time of change. */
void cleanup_plan_recall_inputs(const json_t *plan, struct snapshot *inputs);

/* Of the inputs and outputs, only the files in `copied` go: those that are safe elsewhere, just as
 * they are here. Returns whether files are left in the job's own folder. */
bool cleanup_plan_carry_out(const json_t *plan, struct snapshot *copied);

#endif
