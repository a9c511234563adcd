#include "rsl/batch_job.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/units.h"
#include "rsl/node_range.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t"

/* An address has no domain to leave off. */
static size_t short_length(const char *name)
{
    return name[strspn(name, "0123456789.")] ? strcspn(name, ".") : strlen(name);
}

static bool is_same_node(const char *one, const char *other)
{
    size_t length = short_length(one);

    return length == short_length(other) && strncasecmp(one, other, length) == 0
           && (!one[length] || !other[length] || strcasecmp(one, other) == 0);
}

/* To free. */
static char *short_name(const char *name)
{
    char *key = xstrndup(name, short_length(name));

    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return key;
}

static void add_node(struct batch_job *job, const char *name, long slots)
{
    struct machine *last = job->nodes.count ? &job->nodes.items[job->nodes.count - 1] : nullptr;
    char *key = short_name(name);

    json_object_set_new_nocheck(job->by_short_name, key, json_string_nocheck(name));
    free(key);
    if (last && strcmp(last->node, name) == 0)
        last->count += slots;
    else
        machines_add_node(&job->nodes, name, slots);
}

/* `text` is like "2(x3),1". Returns whether there is a count for each node. */
static bool read_task_counts(const char *text, long *slots, size_t node_count)
{
    size_t filled = 0;

    for (char *end; *text; text = end + (*end == ',')) {
        long tasks = strtol(text, &end, 10), repeats = 1;
        if (end == text || tasks < 1 || tasks > JOB_MAX_RANKS)
            return false;
        if (strncmp(end, "(x", 2) == 0) {
            repeats = strtol(end + 2, &end, 10);
            if (*end == ')')
                end++;
        }
        for (; repeats > 0 && filled < node_count; repeats--)
            slots[filled++] = tasks;
    }
    return filled == node_count;
}

static int read_slurm(const char *tasks, struct batch_job *job, struct error *err)
{
    const char *list = getenv("SLURM_NODELIST"), *cpus = getenv("SLURM_CPUS_PER_TASK");
    struct strv names = {};
    int result = node_range_expand(list ? list : "", &names, err);
    long *slots = xcalloc(names.count, sizeof *slots);

    if (result == 0 && !read_task_counts(tasks, slots, names.count))
        result = error_set(err, "\"%.100s\" tasks do not match %zu nodes", tasks, names.count);
    if (result == 0 && cpus)
        result = number_parse(cpus, 1, JOB_MAX_PER_RANK, &job->cpus_per_slot, err);
    for (size_t i = 0; result == 0 && i < names.count; i++)
        add_node(job, names.items[i], slots[i]);
    free(slots);
    strv_clear(&names);
    return result;
}

/* `output` has a line with its node's number from each task. To free; nullptr if a node has none.
 */
static char *count_tasks(const char *output, size_t node_count)
{
    long *tasks = xcalloc(node_count, sizeof *tasks);
    char *list = xstrdup(""), *end;

    for (size_t node; node = strtoul(output, &end, 10), end != output; output = end)
        if (node < node_count)
            tasks[node]++;
    for (size_t i = 0; list && i < node_count; i++)
        replace_text(&list,
                     tasks[i] ? xasprintf("%s%s%ld", list, i ? "," : "", tasks[i]) : nullptr);
    free(tasks);
    return list;
}

void batch_job_count_by_gpus(void)
{
    char *const probe[] = {"srun", "--overlap", "--mpi=none", "printenv", "SLURM_NODEID", nullptr};
    const char *nodes = getenv("SLURM_JOB_NUM_NODES");
    long node_count = nodes ? strtol(nodes, nullptr, 10) : 0;
    int status;

    if (!getenv("SLURM_GPUS_PER_TASK") || getenv("SLURM_NTASKS_PER_NODE")
        || getenv("SLURM_STEP_NODELIST") || node_count < 2 || node_count > JOB_MAX_RANKS)
        return;
    char *output = subprocess_run(
        &(struct process_spec){.arguments = probe,
                               .environment = environ,
                               .fds = (int[]){PROCESS_NULL, PROCESS_CAPTURE, PROCESS_NULL},
                               .fd_count = 3},
        SOURCE_MAX_BYTES, &status, &(struct error){});
    char *counts = output && status == 0 ? count_tasks(output, (size_t)node_count) : nullptr;
    if (counts)
        setenv("SLURM_TASKS_PER_NODE", counts, true);
    free(counts);
    free(output);
}

static int add_counted_node(struct batch_job *job, const char *name, const char *count,
                            struct error *err)
{
    long slots;

    if (number_parse(count, 1, JOB_MAX_RANKS, &slots, err) < 0)
        return error_prefix(err, "the slots of %.100s", name);
    add_node(job, name, slots);
    return 0;
}

/* PBS has a line for each slot. Grid Engine's lines are "NODE SLOTS QUEUE CORES". */
static int read_file(const char *path, struct batch_job *job, struct error *err)
{
    char *text = file_read_text(path, SOURCE_MAX_BYTES, err), *rest = text;
    int result = text ? 0 : -1;

    for (char *line; result == 0 && (line = strsep(&rest, "\n"));) {
        struct strv words = {};
        strv_split(&words, line, BLANKS);
        if (words.count)
            result =
                add_counted_node(job, words.items[0], words.count > 1 ? words.items[1] : "1", err);
        strv_clear(&words);
    }
    free(text);
    return result;
}

/* "NODE SLOTS NODE SLOTS" */
static int read_pairs(const char *text, struct batch_job *job, struct error *err)
{
    struct strv words = {};
    int result = 0;

    strv_split(&words, text, BLANKS);
    for (size_t i = 0; result == 0 && i < words.count; i += 2)
        result = add_counted_node(job, words.items[i],
                                  i + 1 < words.count ? words.items[i + 1] : "", err);
    strv_clear(&words);
    return result;
}

static const struct batch_system systems[] = {
    {"Slurm", "SLURM_JOB_ID", "SLURM_TASKS_PER_NODE", read_slurm, nullptr, false},
    {"Grid Engine", "JOB_ID", "PE_HOSTFILE", read_file, "qrsh -inherit -noshell", false},
    {"PBS", "PBS_JOBID", "PBS_NODEFILE", read_file, "pbs_tmrsh", true},
    {"LSF", "LSB_JOBID", "LSB_MCPU_HOSTS", read_pairs, "blaunch -no-shell", false},
};

static int read_job(struct batch_job *job, const char *nodes, struct error *err)
{
    int result = job->system->read_nodes(nodes, job, err);

    if (result == 0 && !job->nodes.count)
        result = error_set(err, "it lists no node");
    if (result == 0)
        return 0;
    return error_set(err,
                     "cannot tell the nodes of this %s job: %s; if gridrun is not in one, unset %s",
                     job->system->name, err->text, job->system->nodes_variable);
}

int batch_job_find(struct batch_job *job, struct error *err)
{
    *job = (struct batch_job){.cpus_per_slot = 1, .by_short_name = json_object()};
    for (size_t i = 0; i < COUNT_OF(systems) && !getenv("GRIDRUN_JOB"); i++) {
        if (!getenv(systems[i].id_variable))
            continue;
        const char *nodes = getenv(systems[i].nodes_variable);
        if (nodes && *nodes) {
            job->system = &systems[i];
            return read_job(job, nodes, err);
        }
    }
    return 0;
}

const char *batch_job_node(const struct batch_job *job, const char *name)
{
    char *key = short_name(name);
    const char *found = json_get_string(job->by_short_name, key);

    free(key);
    return found && is_same_node(found, name) ? found : nullptr;
}

void batch_job_clear(struct batch_job *job)
{
    machines_clear(&job->nodes);
    json_decref(job->by_short_name);
    *job = (struct batch_job){};
}

bool node_is_this_host(const char *name)
{
    const char *to_slurm = getenv("SLURMD_NODENAME");
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof host - 1);
    return is_same_node(name, host) || strcasecmp(name, "localhost") == 0
           || strcmp(name, "127.0.0.1") == 0 || (to_slurm && strcmp(name, to_slurm) == 0);
}
