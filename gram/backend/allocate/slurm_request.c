#include "gram/backend/allocate/slurm_request.h"

#include "common/util/memory.h"
#include "common/util/units.h"
#include "gram/backend/allocate/placement.h"
#include "rsl/batch_job.h"

#include <string.h>
#include <sys/param.h>

enum { MEGABYTE = 1 << 20, MINUTE = 60 };

/* Slurm's tasks are all alike, so each is as large as the largest rank. */
static struct resources largest_rank(const struct allocation *allocation)
{
    struct resources most = {};

    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct resources *asked = &allocation->subjobs[i].resources;
        long per_node = placement_ranks_per_node(&allocation->subjobs[i]);
        most.ranks_per_node = MAX(most.ranks_per_node, per_node);
        most.cpus_per_rank = MAX(most.cpus_per_rank, asked->cpus_per_rank);
        most.gpus_per_rank = MAX(most.gpus_per_rank, asked->gpus_per_rank);
        most.memory_per_rank = MAX(most.memory_per_rank, asked->memory_per_rank);
        most.wall_time = MAX(most.wall_time, asked->wall_time);
    }
    return most;
}

static long count_ranks(const struct allocation *allocation)
{
    long ranks = 0;

    for (size_t i = 0; i < allocation->subjob_count; i++)
        ranks += allocation->subjobs[i].count;
    return ranks;
}

static long count_on_fullest(const struct allocation *allocation)
{
    long *ranks = xcalloc(allocation->nodes.count, sizeof *ranks), most = 0;

    for (size_t i = 0; i < allocation->run_count; i++) {
        ranks[allocation->runs[i].node] += allocation->runs[i].count;
        most = MAX(most, ranks[allocation->runs[i].node]);
    }
    free(ranks);
    return most;
}

/* Returns how many nodes of `*slots` slots the ranks need, found by a trial placement on plenty of
 * nodes. Lowers `*slots` to the number of ranks on the fullest. */
static long count_nodes(const struct allocation *allocation, long *slots, struct error *err)
{
    struct allocation trial = {.subjobs = allocation->subjobs,
                               .subjob_count = allocation->subjob_count};
    size_t plenty = (size_t)count_ranks(allocation);
    struct service_node *nodes = xcalloc(plenty, sizeof *nodes);

    for (size_t i = 0; i < plenty; i++)
        nodes[i] = (struct service_node){"", *slots};
    long count =
        placement_fill(&trial, nodes, plenty, SLOT_IS_RANK, err) < 0 ? -1 : (long)trial.nodes.count;
    *slots = count_on_fullest(&trial);
    allocation_clear(&trial);
    free(nodes);
    return count;
}

static int add_shape(const struct allocation *allocation, long per_node, struct strv *command,
                     struct error *err)
{
    long nodes = per_node ? count_nodes(allocation, &per_node, err) : 0;

    if (nodes < 0)
        return -1;
    strv_take(command,
              xasprintf("--ntasks=%ld", nodes ? nodes * per_node : count_ranks(allocation)));
    if (nodes) {
        strv_take(command, xasprintf("--nodes=%ld", nodes));
        strv_take(command, xasprintf("--ntasks-per-node=%ld", per_node));
    }
    return 0;
}

static long whole_minutes(double seconds)
{
    long minutes = (long)(seconds / MINUTE);

    return minutes + ((double)minutes * MINUTE < seconds);
}

static void add_amounts(const struct resources *most, struct strv *command)
{
    uint64_t per_cpu = (uint64_t)MAX(most->cpus_per_rank, 1) * MEGABYTE;

    if (most->cpus_per_rank)
        strv_take(command, xasprintf("--cpus-per-task=%ld", most->cpus_per_rank));
    if (most->gpus_per_rank)
        strv_take(command, xasprintf("--gpus-per-task=%ld", most->gpus_per_rank));
    if (most->memory_per_rank)
        strv_take(command, xasprintf("--mem-per-cpu=%juM",
                                     (uintmax_t)howmany(most->memory_per_rank, per_cpu)));
    if (most->wall_time)
        strv_take(command, xasprintf("--time=%ld", whole_minutes(most->wall_time)));
}

static int agree(const char **chosen, const char *asked, const char *what, struct error *err)
{
    if (asked && *chosen && strcmp(asked, *chosen) != 0)
        return error_set(err,
                         "its sub-jobs share one allocation, but name both \"%s\" and \"%s\" as "
                         "the %s; choose one",
                         *chosen, asked, what);
    if (asked)
        *chosen = asked;
    return 0;
}

static int add_names(const struct allocation *allocation, struct strv *command, struct error *err)
{
    const char *queue = nullptr, *project = nullptr;

    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct resources *asked = &allocation->subjobs[i].resources;
        if (agree(&queue, asked->queue, "queue", err) < 0
            || agree(&project, asked->project, "project", err) < 0)
            return -1;
    }
    if (queue)
        strv_take(command, xasprintf("--partition=%s", queue));
    if (project)
        strv_take(command, xasprintf("--account=%s", project));
    return 0;
}

/* salloc would run a word that is no option as a command, on the head. */
static int add_users_options(const struct allocation *allocation, struct strv *command,
                             struct error *err)
{
    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct strv *options = &allocation->subjobs[i].resources.scheduler_arguments;
        for (size_t k = 0; k < options->count; k++) {
            const char *option = options->items[k];
            if (option[0] != '-' || !option[strspn(option, "-")])
                return error_set(err,
                                 "the scheduler argument \"%s\" is no option of salloc; write an "
                                 "option and its value as one word, such as --constraint=fast",
                                 option);
            strv_add(command, option);
        }
    }
    return 0;
}

int slurm_request_options(const struct allocation *allocation, struct strv *command,
                          struct error *err)
{
    const struct resources most = largest_rank(allocation);

    add_amounts(&most, command);
    if (add_shape(allocation, most.ranks_per_node, command, err) < 0
        || add_names(allocation, command, err) < 0
        || add_users_options(allocation, command, err) < 0)
        return -1;
    /* Twice, since an option of the user's that lacks its value takes the next word for it. */
    for (int i = 0; i < 2; i++)
        strv_take(command, xasprintf("--job-name=gridrun-%s", allocation->job_name));
    return 0;
}

/* GPUs are requested explicitly: by default each task of the step, a helper, would get only one
 * rank's GPUs. */
static void add_step_options(size_t count, const long *slots, long gpus, struct strv *step)
{
    bool all_alike = true;
    long tasks = 0;

    for (size_t i = 0; i < count; i++) {
        tasks += slots[i];
        all_alike = all_alike && slots[i] == slots[0];
    }
    strv_take(step, xasprintf("--nodes=%zu", count));
    strv_take(step, xasprintf("--ntasks=%zu", count));
    strv_add(step, "--ntasks-per-node=1");
    if (gpus && all_alike)
        strv_take(step, xasprintf("--gpus-per-node=%ld", gpus * slots[0]));
    else if (gpus)
        strv_take(step, xasprintf("--gpus=%ld", gpus * tasks));
}

/* Slurm's tasks are the helpers. Libraries would take these variables to be about the ranks. */
static void correct_environment(struct allocation *allocation)
{
    long cpus = largest_rank(allocation).cpus_per_rank;
    struct strv changes = {};

    strv_split(&changes,
               "SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_NTASKS SLURM_NPROCS "
               "SLURM_TASKS_PER_NODE SLURM_NTASKS_PER_NODE SLURM_TASK_PID",
               " ");
    if (cpus)
        strv_take(&changes, xasprintf("SLURM_CPUS_PER_TASK=%ld", cpus));
    strv_add_all(&allocation->helper_config.environment, changes.items);
    strv_clear(&changes);
}

void slurm_request_step(struct allocation *allocation, const long *slots, long gpus_per_slot,
                        struct strv *step)
{
    add_step_options(allocation->nodes.count, slots, gpus_per_slot, step);
    correct_environment(allocation);
}

static int fill_nodes(struct allocation *allocation, const struct strv *names, const long *slots,
                      struct error *err)
{
    struct service_node *nodes = xcalloc(names->count, sizeof *nodes);

    for (size_t i = 0; i < names->count; i++)
        nodes[i] = (struct service_node){names->items[i], slots[i]};
    int result = placement_fill(allocation, nodes, names->count, SLOT_IS_RANK, err);
    free(nodes);
    return result < 0 ? error_prefix(err, "a scheduler argument has changed what Slurm granted")
                      : 0;
}

int slurm_request_place(struct allocation *allocation, const struct strv *names, const char *tasks,
                        struct strv *step, struct error *err)
{
    long *slots = xcalloc(names->count, sizeof *slots);
    int result =
        names->count && slurm_read_task_counts(tasks, slots, names->count)
            ? fill_nodes(allocation, names, slots, err)
            : error_set(err, "Slurm granted %zu nodes with \"%s\" tasks, which do not match",
                        names->count, tasks);

    if (result == 0) {
        /* Nodes without ranks get a helper too, so that a helper's number is Slurm's. */
        while (allocation->nodes.count < names->count)
            allocation_add_node(allocation, names->items[allocation->nodes.count]);
        slurm_request_step(allocation, slots, largest_rank(allocation).gpus_per_rank, step);
    }
    free(slots);
    return result;
}

/* "infinite", or [[DAYS-]HOURS:]MINUTES:SECONDS. */
int slurm_request_check_time(const struct allocation *allocation, const char *limit,
                             struct error *err)
{
    double asked = largest_rank(allocation).wall_time;
    char *word = xstrndup(limit, strcspn(limit, " \n"));
    double seconds = 0;

    duration_parse_as(word, (struct duration_style){.pair_unit = 1}, &seconds, err);
    free(word);
    if (seconds && asked > seconds)
        return error_set(err, "its queue allows jobs %s; ask for less time, or another queue",
                         duration_format(seconds).text);
    return 0;
}
