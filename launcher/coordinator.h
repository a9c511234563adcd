/* The coordinator: the launcher's member of the overlay. It submits the job to its sites, holds the
 * barrier, and collects the output and the result for the front end. */
#ifndef LAUNCHER_COORDINATOR_H
#define LAUNCHER_COORDINATOR_H

#include "launcher/options.h"

/* See the job through, taking both descriptors: `front` as launcher/front.h describes it, and
 * `input`, the user's stdin. Signals may be blocked. The job is changed as alternatives are tried.
 */
void coordinator_run(const struct options *options, struct job *job, int front, int input);

#endif
