/* The coordinator: the launcher's member of the overlay. It submits the job to its sites, holds the
 * barrier, and collects the output and the result. */
#ifndef LAUNCHER_COORDINATOR_COORDINATOR_H
#define LAUNCHER_COORDINATOR_COORDINATOR_H

#include "launcher/record/saved_job.h"

/* Run a new job to its end. Takes both descriptors: `front`, the socket that
 * launcher/run/front_link.h describes, and `input`, the user's stdin. Signals may be blocked on
 * entry. `job` is changed as alternatives are tried. */
void coordinator_run(const struct options *options, struct job *job, int front, int input);

/* Run a recovered job to its end. Takes `record`, which the caller must have claimed. */
void coordinator_resume(struct job_record *record, const struct saved_job *saved);

#endif
