/* What becomes of a job's files once its nodes have finished. The site itself delivers those for
 * URLs and for its own disks, and leaves the rest for the launcher: see gram/spool/results.h. */
#ifndef GRAM_MANAGER_STAGING_STAGE_OUT_H
#define GRAM_MANAGER_STAGING_STAGE_OUT_H

#include "gass/output/spool.h"
#include "gram/manager/staging/staged_files.h"

/* Files for gridrun's stdout or stderr are appended to `output`. */
struct stage_out *stage_out_create(struct staged_files *staging, struct spool *output);

/* Returns whether the site's own deliveries have ended. Wakes the manager when they may have. */
bool stage_out_advance(struct stage_out *stage_out);

/* Tidy up, unless the launcher has files to fetch first. Returns the paths of those files, keyed by
 * position in the job's list of files; nullptr if there are none. */
json_t *stage_out_conclude(struct stage_out *stage_out);

/* Accepts nullptr. */
void stage_out_destroy(struct stage_out *stage_out);

#endif
