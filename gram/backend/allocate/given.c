/* The nodes are the user's already, and each sub-job says which it wants: the site "here". A
 * sub-job that names none runs on the head. */
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/backend.h"
#include "rsl/batch_job.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

/* What is about one host or one login, or what a scheduler sets for each node. */
static const char *const host_variables[] = {
    "HOST",          "HOSTNAME",    "DISPLAY",         "XAUTHORITY",    "SSH_*",
    "KRB5CCNAME",    "DBUS_*",      "XDG_RUNTIME_DIR", "XDG_SESSION_*", "PBS_NODENUM",
    "PBS_VNODENUM",  "PBS_TASKNUM", "PBS_MOMPORT",     "SGE_BINDING",   "SGE_HGR_*",
    "LSF_PM_TASKID", nullptr,
};
static const char *const scheduled_variables[] = {
    "TMPDIR", "TMP",  "*_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK",
    "SLURM*", nullptr};

static bool is_among(const char *entry, const char *const *patterns)
{
    char *name = xstrndup(entry, strcspn(entry, "="));

    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    free(name);
    return *patterns;
}

/* As under mpiexec, ranks on every node start from the caller's variables. */
static void pass_on_environment(struct allocation *allocation)
{
    enum launcher_kind launcher = allocation->service->backend->launcher;

    for (char *const *entry = allocation->environment; launcher != LAUNCHER_DIRECT && *entry;
         entry++)
        if (!is_among(*entry, host_variables)
            && !(launcher == LAUNCHER_BATCH_JOB && is_among(*entry, scheduled_variables)))
            strv_add(&allocation->helper_config.environment, *entry);
}

struct numbering {
    struct allocation *allocation;
    json_t *numbers; /* of the nodes so far, by name */
    bool names_head; /* the launcher reaches the head as it does any other node */
};

static size_t number_node(struct numbering *numbering, const char *name)
{
    if (!numbering->names_head && node_is_this_host(name))
        name = "";
    if (!json_object_get(numbering->numbers, name))
        json_object_set_new_nocheck(
            numbering->numbers, name,
            json_integer((json_int_t)allocation_add_node(numbering->allocation, name)));
    return (size_t)json_integer_value(json_object_get(numbering->numbers, name));
}

/* A node's name goes to ssh and its kin, where it must not pass for an option. */
static char *read_run(const char *run, long *ranks, struct error *err)
{
    size_t length = strcspn(run, ":");

    *ranks = 1;
    if (length && run[0] != '-'
        && (!run[length] || number_parse(run + length + 1, 1, JOB_MAX_RANKS, ranks, err) == 0))
        return xstrndup(run, length);
    error_format(err, "\"%.100s\" in its placement is not NODE or NODE:RANKS", run);
    return nullptr;
}

static int place_subjob(struct numbering *numbering, size_t index, struct error *err)
{
    const struct subjob *subjob = &numbering->allocation->subjobs[index];
    const struct strv *runs = &subjob->resources.placement;

    for (long left = subjob->count, ranks = left, turn = 0; left > 0; left -= ranks, turn++) {
        char *node = runs->count ? read_run(runs->items[(size_t)turn % runs->count], &ranks, err)
                                 : xstrdup("localhost");
        if (!node)
            return -1;
        allocation_place(numbering->allocation, index, number_node(numbering, node),
                         (uint32_t)MIN(ranks, left));
        free(node);
    }
    return 0;
}

static int place_all(struct numbering *numbering, struct error *err)
{
    for (size_t i = 0; i < numbering->allocation->subjob_count; i++)
        if (place_subjob(numbering, i, err) < 0)
            return -1;
    return 0;
}

/* srun numbers the nodes of a step in the job's order, so they are added in that order. */
static int number_as_slurm(struct numbering *numbering, const struct batch_job *batch,
                           struct error *err)
{
    struct allocation trial = {.subjobs = numbering->allocation->subjobs,
                               .subjob_count = numbering->allocation->subjob_count};
    struct numbering used = {&trial, json_object(), true};
    int result = place_all(&used, err);

    numbering->names_head = true;
    for (size_t i = 0; i < batch->nodes.count; i++)
        if (json_object_get(used.numbers, batch->nodes.items[i].node))
            number_node(numbering, batch->nodes.items[i].node);
    json_decref(used.numbers);
    allocation_clear(&trial);
    return result;
}

static int place(struct allocation *allocation, struct error *err)
{
    struct numbering numbering = {allocation, json_object(), false};
    struct batch_job batch = {};
    int result = allocation->service->backend->launcher == LAUNCHER_BATCH_JOB
                     ? batch_job_find(&batch, err)
                     : 0;

    if (result == 0 && batch.system && !batch.system->remote_shell)
        result = number_as_slurm(&numbering, &batch, err);
    if (result == 0)
        result = place_all(&numbering, err);
    pass_on_environment(allocation);
    batch_job_clear(&batch);
    json_decref(numbering.numbers);
    return result;
}

const struct allocator given_allocator = {.place = place};
