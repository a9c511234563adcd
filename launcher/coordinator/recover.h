/* Giving a job that has lost its coordinator, as in a reboot, a new one. */
#ifndef LAUNCHER_COORDINATOR_RECOVER_H
#define LAUNCHER_COORDINATOR_RECOVER_H

#include "launcher/record/job_record.h"

/* Unless the job has a coordinator, or has ended with nothing missing, start one in the background
 * that takes it up from its record. Returns 1 if one was started, 0 if there was one, or -1 with
 * `err` set. */
int recover_job(struct job_record *record, struct error *err);

#endif
