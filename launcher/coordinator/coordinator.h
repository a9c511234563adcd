/* The coordinator: the launcher's member of the overlay. It submits the job to its sites, holds the
 * barrier, and collects the output and the result. */
#ifndef LAUNCHER_COORDINATOR_COORDINATOR_H
#define LAUNCHER_COORDINATOR_COORDINATOR_H

#include "launcher/record/saved_job.h"

/* See a new job through, taking both descriptors: `front` as launcher/front/front_end.h describes
 * it, and `input`, the user's stdin. Signals may be blocked. The job is changed as alternatives are
 * tried.
 */
void coordinator_run(const struct options *options, struct job *job, int front, int input);

/* See a job through from its record, which is claimed, and which it takes. */
void coordinator_resume(struct job_record *record, const struct saved_job *saved);

#endif
