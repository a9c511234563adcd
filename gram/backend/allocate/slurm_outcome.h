/* Putting what Slurm says of a job into a user's terms. */
#ifndef GRAM_BACKEND_ALLOCATE_SLURM_OUTCOME_H
#define GRAM_BACKEND_ALLOCATE_SLURM_OUTCOME_H

#include "gram/backend/allocate/scheduler.h"

/* The option that makes squeue print the `output` of the two functions below. */
#define SLURM_STATUS_FORMAT                                                                        \
    "--Format=State:40|,PreemptTime:40|,StartTime:40|,TimeLeft:40|,Reason:200"

void slurm_read_status(const char *output, struct queue_status *status);

/* `output` alone is not enough: it reads "COMPLETING" until the last epilog has run, and does not
 * show that a step was killed. */
bool slurm_judge(const char *id, const char *output, const char *messages, struct verdict *verdict);

/* Each reads the first word of `text`. A duration is in seconds, INFINITY, or -1 if there is none.
 * A time is in seconds since the epoch, or 0. */
double slurm_read_duration(const char *text);
double slurm_read_time(const char *text);

#endif
