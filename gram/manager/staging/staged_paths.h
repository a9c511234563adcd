/* Where each of a job's files lies at the site, and whether the nodes see it there. */
#ifndef GRAM_MANAGER_STAGING_STAGED_PATHS_H
#define GRAM_MANAGER_STAGING_STAGED_PATHS_H

#include "gram/manager/staging/staged_files.h"

/* Fill in `far`, `path` and `held`. Returns 0, or -1 with `err` set and `held` left nullptr. */
int staged_paths_choose(struct staged_file *file, struct error *err);

/* Put a marker file beside each file that the nodes may not share with the head. A node that sees
 * the marker shares the file. */
void staged_paths_mark(struct staged_files *staging);

/* Remove the markers. */
void staged_paths_unmark(struct staged_files *staging);

/* Once the inputs have arrived: give the execute bit to those that the job runs. */
void staged_paths_make_executable(const struct staged_files *staging);

#endif
