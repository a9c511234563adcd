/* Starting a new coordinator for a job that has lost its own, as in a reboot. */
#ifndef LAUNCHER_COORDINATOR_RECOVER_H
#define LAUNCHER_COORDINATOR_RECOVER_H

#include "launcher/record/job_record.h"

/* Start a coordinator in the background that resumes the job from its record. Returns 1 if one was
 * started; 0 if the job already has one, or its status is final; or -1 with `err` set. */
int recover_job(struct job_record *record, struct error *err);

#endif
