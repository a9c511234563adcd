/* The job of Slurm, Grid Engine, PBS or LSF in which this process runs, as its variables tell. */
#ifndef RSL_BATCH_JOB_H
#define RSL_BATCH_JOB_H

#include "rsl/machines.h"

struct batch_job;

struct batch_system {
    const char *name;
    const char *id_variable, *nodes_variable; /* both are set in a job */
    int (*read_nodes)(const char *value, struct batch_job *job, struct error *err);
    /* Words that run a program on one of the job's nodes, if its name and the program follow.
     * nullptr for Slurm, where one srun serves all the nodes. */
    const char *remote_shell;
    bool drops_stdin; /* that program gets none */
};

struct batch_job {
    const struct batch_system *system; /* nullptr outside a job */
    struct machines nodes;             /* with their slots, in the scheduler's order */
    long cpus_per_slot;
    json_t *by_short_name;
};

/* A rank of another gridrun counts as outside, since the nodes are that job's. Returns 0, or -1
 * with `err` set. Either way, call batch_job_clear(). */
int batch_job_find(struct batch_job *job, struct error *err);

/* The scheduler's name for a node, with or without its domain; nullptr if it is not the job's. */
const char *batch_job_node(const struct batch_job *job, const char *name);

void batch_job_clear(struct batch_job *job);

/* Whether `name` is that of the host on which this process runs. */
bool node_is_this_host(const char *name);

/* Slurm's count of tasks on each node goes by CPUs alone, and so can be wrong in a job that has
 * GPUs for each task. Ask srun where it would put the tasks, and correct that variable. */
void batch_job_count_by_gpus(void);

#endif
