/* What to ask Slurm for: one allocation that has room for all of a site's sub-jobs. */
#ifndef GRAM_BACKEND_ALLOCATE_SLURM_REQUEST_H
#define GRAM_BACKEND_ALLOCATE_SLURM_REQUEST_H

#include "gram/backend/allocation.h"

/* Add the options of salloc or sbatch to `command`, each as one word. The last names the job. */
int slurm_request_options(const struct allocation *allocation, struct strv *command,
                          struct error *err);

/* Put the ranks on the nodes that were granted, given Slurm's count of tasks on each, which reads
 * "2(x3),1". Adds to `step` the options of an srun that runs one task on each node, with all that
 * the job has there, and to the node config what the ranks' environment must say. */
int slurm_request_place(struct allocation *allocation, const struct strv *names, const char *tasks,
                        struct strv *step, struct error *err);

/* Whether the request's time is within a partition's limit, as sinfo prints that. */
int slurm_request_check_time(const struct allocation *allocation, const char *limit,
                             struct error *err);

#endif
