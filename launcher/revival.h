/* Giving a job that has lost its coordinator, as in a reboot, a new one. */
#ifndef LAUNCHER_REVIVAL_H
#define LAUNCHER_REVIVAL_H

#include "launcher/job_record.h"

/* Unless the job has a coordinator, or has ended with nothing missing, start one in the background
 * that takes it up from its record. Returns 1 if one was started, 0 if there was one, or -1 with
 * `err` set. */
int revival_start(struct job_record *record, struct error *err);

#endif
