/* One step of a Slurm job starts a helper on each of its nodes. */
#include "common/util/memory.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/launch/helper_launcher.h"

#include <sys/param.h>
#include <unistd.h>

static void srun_ended(struct allocation *allocation, int status)
{
    allocation->step.pid = 0;
    allocation->allocator->step_ended(allocation, status);
}

/* The agent's own limits, such as that on locked memory, are not propagated, since they may not
 * suit the ranks. */
static int start(struct allocation *allocation, struct error *err)
{
    struct scheduler_step *step = &allocation->step;
    int node_config = allocation_open_node_config(allocation, ALLOCATION_ALL_NODES);
    struct strv command = {};

    strv_split(&command, SRUN_COMMAND " --propagate=NONE", " ");
    strv_add_all(&command, step->options.items);
    strv_add(&command, allocation->helper);
    pid_t pid = allocation_spawn(allocation,
                                 &(struct command_spec){command.items, node_config, step->messages,
                                                        step->messages, srun_ended},
                                 err)
                    .pid;
    step->pid = MAX(pid, 0);
    strv_clear(&command);
    close(node_config);
    return pid < 0 ? -1 : 0;
}

const struct launcher srun_launcher = {
    .head_variable = "SLURM_LAUNCH_NODE_IPADDR",
    .node_variable = "SLURM_NODEID",
    .start = start,
};
