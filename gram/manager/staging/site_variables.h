/* The RSL variables that a site defines. */
#ifndef GRAM_MANAGER_STAGING_SITE_VARIABLES_H
#define GRAM_MANAGER_STAGING_SITE_VARIABLES_H

#include "gram/manager/site_job.h"

/* Add all but SCRATCH_DIRECTORY, which belongs to one sub-job, as "NAME=value". */
void variables_define(const struct site_job *job, const char *job_directory,
                      struct strv *variables);

#endif
