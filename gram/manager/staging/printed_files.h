/* Outputs that go to gridrun's stdout or stderr. They join the spool, one after another, as if the
 * first rank of their sub-job had printed them. */
#ifndef GRAM_MANAGER_STAGING_PRINTED_FILES_H
#define GRAM_MANAGER_STAGING_PRINTED_FILES_H

#include "gass/output/spool.h"
#include "gram/manager/staging/staged_files.h"

/* Called from the loop, once for each file. `why` is nullptr if all of it is in the spool. */
typedef void printed_handler(void *context, const struct staged_file *file, const char *why);

struct printed_files *printed_files_create(struct site_job *job, struct spool *output,
                                           printed_handler *handler, void *context);

void printed_files_add(struct printed_files *printed, const struct staged_file *file);

void printed_files_destroy(struct printed_files *printed);

#endif
