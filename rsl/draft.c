#include "rsl/draft.h"

#include "common/util/memory.h"
#include "rsl/location.h"
#include "rsl/template.h"
#include "rsl/variables.h"

#include <string.h>

static const char *without_dot(const char *path)
{
    return strncmp(path, "./", 2) == 0 ? path + 2 : path;
}

static const struct transfer *find_transfer(const struct transfer *transfers, size_t count,
                                            const char *near)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(without_dot(transfers[i].near), without_dot(near)) == 0)
            return &transfers[i];
    return nullptr;
}

static bool is_relative_at_site(const struct location *location)
{
    return location->place == PLACE_SITE && !strchr("/$", location->path[0]);
}

static int submit_host_twin(const char *near, struct location *twin, struct error *err)
{
    char *template = xasprintf(TEMPLATE_OF(VARIABLE_SUBMIT_HOST) "/./%s", near);
    int result = location_parse(template, twin, err);

    free(template);
    return result;
}

/* In xRSL, a relative executable or stdin comes from the submit host unless it is an input. */
static int xrsl_fetch(const struct subjob *subjob, struct location *location, struct error *err)
{
    char *near = location->path;

    if (!is_relative_at_site(location) || find_transfer(subjob->inputs, subjob->input_count, near))
        return 0;
    if (submit_host_twin(near, location, err) < 0)
        return -1;
    free(near);
    return 0;
}

/* In xRSL, a relative stdout or stderr goes to the submit host unless it is an output already. */
static int xrsl_return(struct subjob *subjob, const struct location *locations, size_t count,
                       struct error *err)
{
    if (count > 1)
        return error_set(err, "in xRSL, stdout and stderr take one file each; remove the others");
    if (count == 0 || !is_relative_at_site(locations)
        || find_transfer(subjob->outputs, subjob->output_count, locations->path))
        return 0;
    struct transfer *transfer = ARRAY_APPEND(subjob->outputs, subjob->output_count);
    transfer->near = xstrdup(locations->path);
    return submit_host_twin(transfer->near, &transfer->far, err);
}

static int finish_xrsl(struct draft *draft, struct error *err)
{
    struct subjob *subjob = &draft->subjob;

    if (!subjob->directory)
        subjob->directory = xstrdup(TEMPLATE_OF(VARIABLE_JOB_DIRECTORY));
    if ((!draft->search_path && xrsl_fetch(subjob, &subjob->executable, err) < 0)
        || xrsl_fetch(subjob, &subjob->input, err) < 0
        || xrsl_return(subjob, subjob->stdout_to, subjob->stdout_count, err) < 0)
        return -1;
    return xrsl_return(subjob, subjob->stderr_to, subjob->stderr_count, err);
}

static bool is_staged(const struct subjob *subjob, const char *name)
{
    if (subjob->executable.place != PLACE_SITE
        && strcmp(basename(subjob->executable.path), basename(name)) == 0)
        return true;
    for (size_t i = 0; i < subjob->input_count; i++)
        if (location_below(name, subjob->inputs[i].near))
            return true;
    return false;
}

static int check_executables(const struct subjob *subjob, struct error *err)
{
    if (subjob->executables.count > JOB_MAX_EXECUTABLES)
        return error_set(err, "executables lists more than the limit of %d files",
                         JOB_MAX_EXECUTABLES);
    for (size_t i = 0; i < subjob->executables.count; i++)
        if (!is_staged(subjob, subjob->executables.items[i]))
            return error_set(err, "executables: \"%.100s\" is not an input; list it in input_files",
                             subjob->executables.items[i]);
    return 0;
}

static int join_streams(struct subjob *subjob, struct error *err)
{
    struct location terminal = {PLACE_SUBMIT, "/dev/stdout"};
    struct subjob joined = {.stderr_to = subjob->stdout_count ? subjob->stdout_to : &terminal,
                            .stderr_count = subjob->stdout_count ? subjob->stdout_count : 1};

    if (subjob->stderr_count)
        return error_set(err, "join sends stderr to stdout, but stderr is given too; remove one");
    subjob_inherit(subjob, &joined);
    return 0;
}

/* GRAM's single job starts one process and holds `count` processors for it. */
static int make_single(struct subjob *subjob, struct error *err)
{
    long each = subjob->resources.cpus_per_rank ? subjob->resources.cpus_per_rank : 1;

    if (subjob->count > JOB_MAX_PER_RANK / each)
        return error_set(err, "one process cannot have more than %d CPUs", JOB_MAX_PER_RANK);
    if (subjob->count > 1)
        subjob->resources.cpus_per_rank = subjob->count * each;
    subjob->count = 1;
    return 0;
}

static int check_layout(const struct subjob *subjob, struct error *err)
{
    long nodes = subjob->resources.node_count, per_node = subjob->resources.ranks_per_node;

    if (nodes > subjob->count)
        return error_set(err,
                         "host_count is %ld, but there are ranks for only %ld; raise count or "
                         "lower host_count",
                         nodes, subjob->count);
    if (nodes && per_node && (int64_t)nodes * per_node < subjob->count)
        return error_set(err, "%ld ranks do not fit on %ld nodes at %ld a node; change one of them",
                         subjob->count, nodes, per_node);
    return 0;
}

int draft_finish(struct draft *draft, struct error *err)
{
    struct subjob *subjob = &draft->subjob;

    if (subjob->executable.place == PLACE_NONE)
        return error_set(err, "this sub-job has no executable; add (executable=PATH)");
    if (location_check_program(subjob->executable.path, err) < 0)
        return -1;
    if (subjob->count == 0)
        subjob->count = 1;
    if ((draft->single && make_single(subjob, err) < 0) || check_layout(subjob, err) < 0
        || (draft->join && join_streams(subjob, err) < 0)
        || (draft->xrsl && finish_xrsl(draft, err) < 0) || check_executables(subjob, err) < 0)
        return -1;
    subjob->directory_first = !draft->search_path && subjob->executable.place == PLACE_SITE
                              && !strchr(subjob->executable.path, '/');
    subjob->appnum = draft->appnum;
    subjob_merge_environment(subjob);
    return 0;
}

void draft_clear(struct draft *draft)
{
    subjob_clear(&draft->subjob);
    strv_clear(&draft->notes);
    free(draft->job_name);
    draft->job_name = nullptr;
    replace_text(&draft->long_run.signal, nullptr);
}
