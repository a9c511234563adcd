/* One step of a Slurm job starts a helper on each of its nodes. */
#include "common/memory.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/launch/launcher.h"

#include <sys/param.h>
#include <unistd.h>

static void srun_ended(struct allocation *allocation, int status)
{
    allocation->step.pid = 0;
    allocation->allocator->step_ended(allocation, status);
}

/* With no count of CPUs, the step has all of the job's. The agent's own limits, such as that on
 * locked memory, are no guide to what ranks need. */
static int start(struct allocation *allocation, struct error *err)
{
    struct scheduler_step *step = &allocation->step;
    int briefing = allocation_open_briefing(allocation, ALLOCATION_ALL_NODES);
    struct words command = {0};

    words_split(&command,
                "srun --mpi=none --cpu-bind=none --propagate=NONE --kill-on-bad-exit=0 --wait=0",
                " ");
    words_add_all(&command, step->options.items);
    words_add(&command, allocation->helper);
    pid_t pid = allocation_spawn(
        allocation,
        &(struct command_spec){command.items, briefing, step->messages, step->messages, srun_ended},
        err);
    step->pid = MAX(pid, 0);
    words_clear(&command);
    close(briefing);
    return pid < 0 ? -1 : 0;
}

const struct launcher srun_launcher = {
    .head_variable = "SLURM_LAUNCH_NODE_IPADDR",
    .node_variable = "SLURM_NODEID",
    .start = start,
};
