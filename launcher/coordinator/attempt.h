/* Setting a run up for one attempt at the job, new or recovered, and clearing it after. */
#ifndef LAUNCHER_COORDINATOR_ATTEMPT_H
#define LAUNCHER_COORDINATOR_ATTEMPT_H

#include "launcher/run/run.h"
#include "launcher/record/saved_job.h"

/* Each gives the run its plan, state and report. They return true if it has sites too, and the loop
 * is to be run; otherwise the state already holds the job's failure. But if it is this host that
 * cannot recover the job, there is no failure, and the record says why. */
bool attempt_begin(struct run *run, const struct overlay_handlers *handlers, void *context);
bool attempt_resume(struct run *run, const struct saved_job *saved,
                    const struct overlay_handlers *handlers, void *context);

/* The sites get what is waiting to be sent when the loop next runs. */
void attempt_clear(struct run *run);

#endif
