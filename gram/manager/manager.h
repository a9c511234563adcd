/* The job manager: one process for a job at a site. It prepares the site's part, runs it and keeps
 * its files, and outlives the session that started it. Its gateway holds its connections. */
#ifndef GRAM_MANAGER_MANAGER_H
#define GRAM_MANAGER_MANAGER_H

#include "gram/manager/site_job.h"

/* Run the job to its end. Returns the process's exit status. */
int manager_run(const struct manager_start *start);

#endif
