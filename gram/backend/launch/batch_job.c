/* This process runs inside a batch job, and that job's scheduler starts the helpers, so that it
 * accounts for them and ends them with the job. */
#include "rsl/batch_job.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gram/backend/launch/helper_launcher.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

struct briefing {
    char head[HOST_NAME_MAX + 1];
    struct strv files; /* that stand for the helpers' stdin */
};

/* srun reads these as options. They describe the job's tasks, and would cut each helper down to the
 * resources of one, or change its input and output. */
static const char task_variables[] =
    "SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_GPUS_PER_TASK SLURM_NTASKS "
    "SLURM_NPROCS SLURM_NTASKS_PER_NODE SLURM_NTASKS_PER_CORE SLURM_NTASKS_PER_SOCKET "
    "SLURM_NTASKS_PER_GPU SLURM_GPU_BIND SLURM_TRES_BIND SLURM_DISTRIBUTION SLURM_HOSTFILE "
    "SLURM_HINT SLURM_EXACT SLURM_EXCLUSIVE SLURM_LABELIO SLURM_STDINMODE SLURM_STDOUTMODE "
    "SLURM_STDERRMODE SRUN_INPUT SRUN_OUTPUT SRUN_ERROR SLURM_CPU_BIND SLURM_MEM_BIND "
    "SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE";

static long gpus_per_task(void)
{
    const char *asked = getenv("SLURM_GPUS_PER_TASK"),
               *type_end = asked ? strrchr(asked, ':') : nullptr;

    return asked ? strtol(type_end ? type_end + 1 : asked, nullptr, 10) : 0;
}

/* GPUs are requested explicitly: by default each task of the step, a helper, would get only one
 * rank's. */
static void add_step_options(size_t count, const long *slots, struct strv *step)
{
    long tasks = 0, gpus = gpus_per_task();
    bool all_alike = true;

    for (size_t i = 0; i < count; i++) {
        tasks += slots[i];
        all_alike = all_alike && slots[i] == slots[0];
    }
    strv_take(step, xasprintf("--nodes=%zu", count));
    strv_take(step, xasprintf("--ntasks=%zu", count));
    strv_add(step, "--ntasks-per-node=1");
    if (gpus && all_alike)
        strv_take(step, xasprintf("--gpus-per-node=%ld", gpus * slots[0]));
    /* The step may overlap others, as mpiexec's do, since gridrun itself may be running in one. But
     * Slurm would then ignore a total of GPUs. */
    strv_take(step,
              gpus && !all_alike ? xasprintf("--gpus=%ld", gpus * tasks) : xstrdup("--overlap"));
}

/* The allocation has the nodes in the job's order. */
static void describe_step(struct allocation *allocation, const struct batch_job *batch,
                          struct strv *command)
{
    long *slots = xcalloc(allocation->nodes.count, sizeof *slots);
    char *list = nullptr;
    size_t used = 0, length;
    FILE *names = xcheck(open_memstream(&list, &length));

    for (size_t i = 0; i < batch->nodes.count && used < allocation->nodes.count; i++) {
        if (strcmp(batch->nodes.items[i].node, allocation->nodes.items[used]) != 0)
            continue;
        fprintf(names, used ? ",%s" : "--nodelist=%s", batch->nodes.items[i].node);
        slots[used++] = batch->nodes.items[i].count;
    }
    fclose(names);
    if (used < batch->nodes.count)
        strv_add(command, list);
    add_step_options(allocation->nodes.count, slots, command);
    free(list);
    free(slots);
}

/* A memory of 0
 * is all that the job has. */
static int start_step(struct allocation *allocation, const struct batch_job *batch,
                      struct error *err)
{
    struct strv command = {}, unwanted = {};

    strv_add(&command, "env");
    strv_split(&unwanted, task_variables, " ");
    for (size_t i = 0; i < unwanted.count; i++)
        strv_take(&command, xasprintf("--unset=%s", unwanted.items[i]));
    strv_split(&command,
               "srun --mpi=none --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --mem=0 "
               "--export=ALL",
               " ");
    /* Slurm's tasks are the helpers. Libraries would take these variables to be about the ranks. */
    strv_split(&allocation->helper_config.environment,
               "SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_NTASKS SLURM_NPROCS "
               "SLURM_TASKS_PER_NODE SLURM_NTASKS_PER_NODE SLURM_TASK_PID",
               " ");
    if (getenv("SLURM_CPUS_PER_TASK"))
        strv_take(&allocation->helper_config.environment,
                  xasprintf("SLURM_CPUS_PER_TASK=%ld", batch->cpus_per_slot));
    describe_step(allocation, batch, &command);
    strv_add(&command, allocation->helper);
    allocation->helper_config.head_variable = "SLURM_LAUNCH_NODE_IPADDR";
    allocation->helper_config.node_variable = "SLURM_NODEID";
    int result = allocation_run(allocation, ALLOCATION_ALL_NODES, command.items, err);
    strv_clear(&unwanted);
    strv_clear(&command);
    return result;
}

/* The file holds a key, so only the user can read it. It is in the home, which the nodes share. */
static int brief_by_file(struct allocation *allocation, long node, struct strv *command,
                         struct error *err)
{
    struct briefing *briefing = allocation->launcher_state;
    char *folder = path_in_state("nodes"),
         *path = xasprintf("%s/%s.%ld", folder, allocation->job_name, node);
    json_t *config = allocation_node_config(allocation, node);
    int result =
        folder_create(folder, S_IRWXU, err) < 0 ? -1 : json_write_file(path, config, S_IRUSR, err);

    strv_add(command, path);
    strv_take(&briefing->files, path);
    json_decref(config);
    free(folder);
    return result;
}

static int start_on_node(struct allocation *allocation, const struct batch_system *system,
                         long node, struct error *err)
{
    struct strv command = {};

    if (allocation_is_head(allocation, node))
        return allocation_run_on_head(allocation, node, err);
    strv_split(&command, system->remote_shell, " ");
    strv_add(&command, allocation->nodes.items[node]);
    strv_add(&command, allocation->helper);
    int result = system->drops_stdin ? brief_by_file(allocation, node, &command, err) : 0;
    if (result == 0)
        result = allocation_run(allocation, node, command.items, err);
    strv_clear(&command);
    return result;
}

static int start_on_each(struct allocation *allocation, const struct batch_system *system,
                         struct error *err)
{
    struct briefing *briefing = allocation->launcher_state = xcalloc(1, sizeof *briefing);

    gethostname(briefing->head, sizeof briefing->head - 1);
    if (!allocation->helper_config.head)
        allocation->helper_config.head = briefing->head;
    for (size_t i = 0; i < allocation->nodes.count; i++)
        if (start_on_node(allocation, system, (long)i, err) < 0)
            return -1;
    return 0;
}

static int start(struct allocation *allocation, struct error *err)
{
    struct batch_job batch;
    int result = batch_job_find(&batch, err);

    if (result == 0)
        result = batch.system->remote_shell ? start_on_each(allocation, batch.system, err)
                                            : start_step(allocation, &batch, err);
    batch_job_clear(&batch);
    return result;
}

static void release(struct allocation *allocation)
{
    struct briefing *briefing = allocation->launcher_state;

    for (size_t i = 0; briefing && i < briefing->files.count; i++)
        unlink(briefing->files.items[i]);
}

static void clear(struct allocation *allocation)
{
    struct briefing *briefing = allocation->launcher_state;

    strv_clear(&briefing->files);
    free(briefing);
}

const struct launcher batch_job_launcher = {.start = start, .release = release, .clear = clear};
