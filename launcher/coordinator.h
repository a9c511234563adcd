/* The coordinator: the launcher's member of the overlay. It submits the job to its sites, holds the
 * barrier, and collects the output and the result. */
#ifndef LAUNCHER_COORDINATOR_H
#define LAUNCHER_COORDINATOR_H

#include "launcher/job_record.h"
#include "launcher/options.h"

/* See a new job through, taking both descriptors: `front` as launcher/front.h describes it, and
 * `input`, the user's stdin. Signals may be blocked. The job is changed as alternatives are tried.
 */
void coordinator_run(const struct options *options, struct job *job, int front, int input);

/* Unless the job has a coordinator, start one in the background that takes it up from its record.
 * Returns 1 if one was started, 0 if there was one, or -1 with `err` set. */
int coordinator_revive(struct job_record *record, struct error *err);

#endif
