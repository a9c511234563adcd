/* Removing what a job no longer needs, on a head or a node. A plan for that is JSON, so that it can
 * wait on disk until the job's results are safe elsewhere. */
#ifndef GASS_TIDY_H
#define GASS_TIDY_H

#include <jansson.h>
#include <stdbool.h>
#include <time.h>

/* `stamp` is the time of change that the job's inputs were given. `folder`, which may be NULL, is
 * the job's own: it goes if it ends up empty. */
json_t *tidy_plan_create(const char *folder, time_t stamp);

/* Remove this, whatever it holds. */
void tidy_plan_remove(json_t *plan, const char *path);

/* These two act only within the job's own folder. Of an input, only what is unchanged goes. */
void tidy_plan_input(json_t *plan, const char *path);
void tidy_plan_output(json_t *plan, const char *path);

/* Returns whether files are left in the job's own folder. */
bool tidy_carry_out(const json_t *plan);

#endif
