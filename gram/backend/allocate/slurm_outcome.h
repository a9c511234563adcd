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

/* What a job that has no nodes yet waits for. Returns -1, with `text` saying why, if only a change
 * to the cluster's settings could end the wait. */
int slurm_describe_wait(const struct slurm_status *status, struct error *text);

/* Whether Slurm has ended the job, and if so how. `messages` is what salloc and srun have printed:
 * a job is only "COMPLETING" until its last epilog has run, and a step's death is no state. */
bool slurm_judge(const char *id, const struct slurm_status *status, const char *messages,
                 struct verdict *verdict);

/* Why a command failed: its lines that tell of an error, or else its last. */
void slurm_explain_failure(const char *messages, struct error *why);

#endif
