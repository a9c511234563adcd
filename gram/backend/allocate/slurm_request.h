/* What to ask Slurm for: one allocation that has room for all of a site's sub-jobs. */
#ifndef GRAM_BACKEND_ALLOCATE_SLURM_REQUEST_H
#define GRAM_BACKEND_ALLOCATE_SLURM_REQUEST_H

#include "gram/backend/allocation.h"

/* Add the options of salloc or sbatch to `command`, each as one word. The last names the job. */
int slurm_request_options(const struct allocation *allocation, struct strv *command,
                          struct error *err);

/* Put the ranks on the granted nodes, `names`. `tasks` is Slurm's count of tasks on each, such as
 * "2(x3),1". Then does as slurm_request_step(). */
int slurm_request_place(struct allocation *allocation, const struct strv *names, const char *tasks,
                        struct strv *step, struct error *err);

/* Add to `step` the srun options that run one task on each of the allocation's nodes, with all the
 * job's resources there. `slots` has the job's tasks on each. Adds to the node config the
 * corrections to the ranks' SLURM_ variables. */
void slurm_request_step(struct allocation *allocation, const long *slots, long gpus_per_slot,
                        struct strv *step);

/* Fails if the job's wall time exceeds `limit`, a partition's time limit as sinfo prints it. */
int slurm_request_check_time(const struct allocation *allocation, const char *limit,
                             struct error *err);

#endif
