/* Putting what Slurm says of a job into a user's terms. */
#ifndef GRAM_BACKEND_ALLOCATE_SLURM_OUTCOME_H
#define GRAM_BACKEND_ALLOCATE_SLURM_OUTCOME_H

#include "gram/backend/allocation.h"

/* The option that makes squeue print what slurm_status_parse() reads. */
#define SLURM_STATUS_FORMAT "--Format=State:40|,PreemptTime:40|,Reason:200"

/* Empty where squeue did not say. */
struct slurm_status {
    char state[48], reason[208];
    bool preempted;
};

struct slurm_status slurm_status_parse(const char *output);

/* Read what squeue prints with this option. Returns seconds, INFINITY, or -1 if it did not say. */
#define SLURM_TIME_LEFT_FORMAT "--format=left=%L"
double slurm_time_left_parse(const char *output);

/* Set `text` to what a queued job waits for. Returns -1, with `text` saying why, if only a change
 * to the cluster's settings could end the wait. */
int slurm_describe_wait(const struct slurm_status *status, struct error *text);

/* True, with `verdict` set, if Slurm has ended the job. `messages` is what salloc and srun printed.
 * `status` alone is not enough: it reads "COMPLETING" until the last epilog has run, and does not
 * show that a step was killed. */
bool slurm_judge(const char *id, const struct slurm_status *status, const char *messages,
                 struct verdict *verdict);

/* Set `why` to the error lines in a failed command's `messages`, or else to the last line. */
void slurm_explain_failure(const char *messages, struct error *why);

#endif
