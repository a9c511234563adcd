#include "gram/node/limits.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <dirent.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const double SAMPLE_SECONDS = 0.5;

/* ROCm also reads the variables listed before ROCR here, as positions in ROCR's list. */
enum gpu_variable { CUDA, HIP, ORDINAL, ROCR, LEVEL_ZERO };
static const char *const gpu_variables[] = {
    [CUDA] = "CUDA_VISIBLE_DEVICES",   [HIP] = "HIP_VISIBLE_DEVICES",
    [ORDINAL] = "GPU_DEVICE_ORDINAL",  [ROCR] = "ROCR_VISIBLE_DEVICES",
    [LEVEL_ZERO] = "ZE_AFFINITY_MASK",
};

/* Fields of /proc/PID/stat, counted from the one after the state; and of /proc/PID/statm. */
enum { STAT_GROUP = 1, STAT_FIRST_TIME = 10, STAT_LAST_TIME = 13 };
enum { STATM_RESIDENT = 1, STATM_SHARED };

struct watched {
    uint32_t rank;
    pid_t group;
    const struct node_program *program;
    uint64_t pages, ticks; /* in the present sample */
};

struct limits {
    struct node *node;
    size_t gpus_taken;
    struct watched *ranks;
    size_t rank_count;
    struct task *sampler;
};

/* The GPUs and the memory that all the node's ranks ask for. */
static struct node_program total_on_node(const struct node *node)
{
    struct node_program total = {};

    for (size_t i = 0; i < node->orders->run_count; i++) {
        const struct slot_run *run = &node->orders->runs[i];
        const struct node_program *program = node_find_program(node, run->subjob);
        total.gpus += program ? program->gpus * run->count : 0;
        total.memory += program ? program->memory * run->count : 0;
    }
    return total;
}

static size_t count_nvidia_gpus(void)
{
    glob_t found = {};
    size_t count = glob("/dev/nvidia[0-9]*", 0, nullptr, &found) == 0 ? found.gl_pathc : 0;

    globfree(&found);
    return count;
}

/* AMD's driver lists the processors too, with an id of 0. */
static size_t count_amd_gpus(void)
{
    glob_t found = {};
    struct error ignored;
    size_t count = 0;

    glob("/sys/class/kfd/kfd/topology/nodes/*/gpu_id", 0, nullptr, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *id = file_read(found.gl_pathv[i], 1 << 12, nullptr, &ignored);
        count += id && strtoul(id, nullptr, 10) != 0;
        free(id);
    }
    globfree(&found);
    return count;
}

/* The GPUs that the variable lists, to be shared out among ranks; or nullptr. ROCR's list is not
 * shared out if another variable picks from it, since that would shift the positions. */
static const char *list_to_deal(const struct strv *environment, enum gpu_variable variable)
{
    const char *list = strv_get(environment, gpu_variables[variable]);

    for (enum gpu_variable inner = CUDA; list && variable == ROCR && inner < ROCR; inner++) {
        const char *choice = strv_get(environment, gpu_variables[inner]);
        if (choice && strcmp(choice, list) != 0)
            return nullptr;
    }
    return list;
}

/* The variable that lists the most GPUs says how many there are. SIZE_MAX if none is set. */
static size_t count_listed_gpus(const struct strv *environment)
{
    size_t most = SIZE_MAX;

    for (size_t i = 0; i < COUNT_OF(gpu_variables); i++) {
        const char *list = list_to_deal(environment, i);
        struct strv gpus = {};
        strv_split(&gpus, list ? list : "", ",");
        if (list && (most == SIZE_MAX || gpus.count > most))
            most = gpus.count;
        strv_clear(&gpus);
    }
    return most;
}

int limits_check(const struct node *node, const struct command_line *line, struct error *err)
{
    const struct node_program *share = line->program;

    if (share->gpus) {
        size_t wanted = (size_t)total_on_node(node).gpus,
               gpus = count_listed_gpus(&line->environment);
        if (gpus == SIZE_MAX && !node->config->scheduled)
            gpus = count_nvidia_gpus() ? count_nvidia_gpus() : count_amd_gpus();
        if (wanted > gpus)
            return error_set(err,
                             "its ranks ask for %zu GPUs, and it has %zu; lower --gpus-per-rank "
                             "or -ppn",
                             wanted, gpus);
    }
    if (share->memory) {
        uint64_t wanted = total_on_node(node).memory;
        uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
        if (wanted > memory)
            return error_set(err,
                             "its ranks ask for %s of memory, and it has %s; lower --mem-per-rank "
                             "or -ppn",
                             size_format(wanted).text, size_format(memory).text);
    }
    return 0;
}

/* With no `list`, GPUs are named by number. */
static void set_slice(struct strv *variables, const char *name, const char *list, size_t first,
                      size_t count)
{
    struct strv gpus = {};
    char *slice = xstrdup("");

    strv_split(&gpus, list ? list : "", ",");
    for (size_t i = first; i < first + count && (!list || i < gpus.count); i++) {
        const char *comma = i > first ? "," : "";
        char *longer = list ? xasprintf("%s%s%s", slice, comma, gpus.items[i])
                            : xasprintf("%s%s%zu", slice, comma, i);
        free(slice);
        slice = longer;
    }
    strv_set(variables, name, slice);
    free(slice);
    strv_clear(&gpus);
}

/* A scheduler that does not know the GPUs' vendor sets all variables alike. For NVIDIA, CUDA's must
 * name the rank's GPUs. ROCm would read those as positions in ROCR's shortened list, unless HIP's
 * is set. So HIP's and ORDINAL's are numbered from 0. */
static void number_within_rocr(struct strv *variables, size_t count)
{
    if (!strv_get(variables, gpu_variables[ROCR]))
        return;
    if (strv_get(variables, gpu_variables[CUDA]) || strv_get(variables, gpu_variables[HIP]))
        set_slice(variables, gpu_variables[HIP], nullptr, 0, count);
    if (strv_get(variables, gpu_variables[ORDINAL]))
        set_slice(variables, gpu_variables[ORDINAL], nullptr, 0, count);
}

void limits_take_gpus(struct limits *limits, const struct command_line *line,
                      struct strv *variables)
{
    size_t count = (size_t)line->program->gpus;

    for (size_t i = 0; count && i < COUNT_OF(gpu_variables); i++) {
        const char *list = list_to_deal(&line->environment, i);
        if (list)
            set_slice(variables, gpu_variables[i], list, limits->gpus_taken, count);
    }
    number_within_rocr(variables, count);
    if (count && !variables->count && !limits->node->config->scheduled)
        set_slice(variables, gpu_variables[count_nvidia_gpus() ? CUDA : ROCR], nullptr,
                  limits->gpus_taken, count);
    limits->gpus_taken += count;
}

/* Read the first `count` numbers of /proc/PID/FILE, skipping the name and state if it has them. */
static void read_numbers(const char *pid, const char *file, uint64_t *numbers, size_t count)
{
    char *path = xasprintf("/proc/%s/%s", pid, file);
    struct error gone;
    char *text = file_read(path, 1 << 12, nullptr, &gone),
         *at = text ? strrchr(text, ')') : nullptr;

    at = at && strlen(at) > strlen(") S") ? at + strlen(") S") : text;
    for (size_t i = 0; i < count; i++)
        numbers[i] = at ? strtoull(at, &at, 10) : 0;
    free(text);
    free(path);
}

static void charge_process(struct limits *limits, const char *pid)
{
    uint64_t stat[STAT_LAST_TIME + 1], statm[STATM_SHARED + 1];

    read_numbers(pid, "stat", stat, COUNT_OF(stat));
    for (struct watched *rank = limits->ranks; rank < limits->ranks + limits->rank_count; rank++) {
        if ((uint64_t)rank->group != stat[STAT_GROUP])
            continue;
        for (size_t i = STAT_FIRST_TIME; i <= STAT_LAST_TIME; i++)
            rank->ticks += stat[i];
        read_numbers(pid, "statm", statm, COUNT_OF(statm));
        rank->pages += statm[STATM_RESIDENT] - statm[STATM_SHARED];
    }
}

static int judge(struct node *node, const struct watched *rank)
{
    uint64_t memory = rank->program->memory;
    uint64_t used = rank->pages * (uint64_t)getpagesize();
    double cpu_time = rank->program->cpu_time;

    if (memory && used > memory)
        node_fail(node, REASON_MEMORY, EXIT_BY_SIGNAL + SIGKILL,
                  "rank %u used %s of memory, and may use %s; ask for more with --mem-per-rank",
                  rank->rank, size_format(used).text, size_format(memory).text);
    else if (cpu_time && (double)rank->ticks > cpu_time * (double)sysconf(_SC_CLK_TCK))
        node_fail(node, REASON_TIMEOUT, EXIT_TIME_LIMIT,
                  "rank %u used up its processor time of %s; ask for more with maxCpuTime",
                  rank->rank, duration_format(cpu_time).text);
    else
        return 0;
    return -1;
}

static void sample(void *context)
{
    struct limits *limits = context;
    DIR *processes = opendir("/proc");

    for (struct dirent *entry; processes && (entry = readdir(processes));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            charge_process(limits, entry->d_name);
    if (processes)
        closedir(processes);
    for (struct watched *rank = limits->ranks; rank < limits->ranks + limits->rank_count; rank++) {
        if (rank->program && judge(limits->node, rank) < 0)
            return;
        /* A group that has ended stays empty, and its number may go to another. */
        if (kill(-rank->group, 0) < 0)
            rank->program = nullptr;
        rank->pages = rank->ticks = 0;
    }
    task_after(limits->sampler, SAMPLE_SECONDS);
}

void limits_watch(struct limits *limits, const struct command_line *line, uint32_t rank, pid_t pid)
{
    const struct node_program *share = line->program;

    if (!share->memory && !share->cpu_time)
        return;
    *ARRAY_APPEND(limits->ranks, limits->rank_count) =
        (struct watched){.rank = rank, .group = pid, .program = share};
    task_after(limits->sampler, SAMPLE_SECONDS);
}

struct limits *limits_create(struct node *node)
{
    struct limits *limits = xcalloc(1, sizeof *limits);

    limits->node = node;
    limits->sampler = task_create(node->loop, sample, limits);
    return limits;
}

void limits_destroy(struct limits *limits)
{
    task_destroy(limits->sampler);
    free(limits->ranks);
    free(limits);
}
