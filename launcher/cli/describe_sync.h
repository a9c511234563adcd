/* --sync: what is left out of the folder, and what runs from it. */
#ifndef LAUNCHER_CLI_DESCRIBE_SYNC_H
#define LAUNCHER_CLI_DESCRIBE_SYNC_H

#include "rsl/job.h"

#define SYNC_IGNORE_FILE ".gridrunignore"

/* Put the list of what to leave out into each sub-job that has a folder to sync, so that the sites
 * and later coordinators go by the list as it is now. Returns 0, or -1 with `err` set. */
int describe_sync(struct job *job, struct error *err);

/* After that: run each program that the folder brings from where it lies in the folder, so that it
 * finds the modules and libraries beside it. */
void describe_sync_programs(struct job *job);

#endif
