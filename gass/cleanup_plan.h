/* Removing what a job no longer needs, on a head or a node. A plan for that is JSON, so that it can
 * wait on disk until the job's results are safe elsewhere. */
#ifndef GASS_CLEANUP_PLAN_H
#define GASS_CLEANUP_PLAN_H

#include "gass/transfer/snapshot.h"

/* `folder`, which may be nullptr, is the job's own folder. It is removed if it ends up empty. */
json_t *cleanup_plan_create(const char *folder);
void cleanup_plan_folder(json_t *plan, const char *folder);

/* Plan to remove `path`, whatever it holds. */
void cleanup_plan_remove(json_t *plan, const char *path);

/* Plan to remove a staged input or output, but only if it lies within the job's own folder. */
void cleanup_plan_input(json_t *plan, const char *path);
void cleanup_plan_output(json_t *plan, const char *path);

/* If the plan has a "stamp", add to `inputs` the files among its inputs that have that modification
 * time. */
void cleanup_plan_recall_inputs(const json_t *plan, struct snapshot *inputs);

/* Remove what the plan lists. An input or output is removed only if it is in `copied`: safe
 * elsewhere, and unchanged since. Returns whether files are left in the job's own folder. */
bool cleanup_plan_carry_out(const json_t *plan, struct snapshot *copied);

/* Removing many files takes long. So if the job's own folder holds many, and all are in `copied`,
 * give it a name with this suffix. Returns that path, for the caller to remove and to free; or
 * nullptr. */
#define CLEANUP_DISCARDED_SUFFIX ".removed"
char *cleanup_plan_discard(const json_t *plan, struct snapshot *copied);

#endif
