/* Removing what a job no longer needs, on a head or a node. A plan for that is JSON, so that it can
 * wait on disk until the job's results are safe elsewhere. */
#ifndef GASS_TIDY_H
#define GASS_TIDY_H

#include "gass/snapshot.h"

/* `folder`, which may be NULL, is the job's own: it goes if it ends up empty. */
json_t *tidy_plan_create(const char *folder);
void tidy_plan_folder(json_t *plan, const char *folder);

/* Remove this, whatever it holds. */
void tidy_plan_remove(json_t *plan, const char *path);

/* These two act only within the job's own folder. */
void tidy_plan_input(json_t *plan, const char *path);
void tidy_plan_output(json_t *plan, const char *path);

/* Add the inputs that a plan with a "stamp" lists: it knows them by that time of change. */
void tidy_plan_recall_inputs(const json_t *plan, struct snapshot *inputs);

/* Of the inputs and outputs, only the files in `copied` go: those that are safe elsewhere, just as
 * they are here. Returns whether files are left in the job's own folder. */
bool tidy_carry_out(const json_t *plan, struct snapshot *copied);

#endif
