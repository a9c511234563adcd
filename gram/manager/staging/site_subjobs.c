#include "gram/manager/staging/site_subjobs.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/cleanup_plan.h"
#include "gram/manager/staging/site_variables.h"
#include "rsl/template.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

struct site_subjobs {
    struct site_job *job;
    char *own_directory;
    bool made_own_directory;
    struct strv variables;
    struct strv scratch_folders;
    struct node_program *finished; /* by sub-job; one that was refused has no directory */
};

static int expand_list(const struct site_subjobs *programs, const struct strv *templates,
                       struct strv *texts, struct error *err)
{
    for (char *text; texts->count < templates->count; strv_take(texts, text))
        if (!(text = template_expand(templates->items[texts->count], &programs->variables, err)))
            return -1;
    return 0;
}

/* Only a path at the site is ours to expand. */
static int expand_location(const struct site_subjobs *programs, const struct location *location,
                           const char **path, struct error *err)
{
    if (location->place != PLACE_SITE)
        return 0;
    return (*path = template_expand(location->path, &programs->variables, err)) ? 0 : -1;
}

/* As in GRAM, a relative folder is taken from the home directory. To free. */
static char *expand_folder(const struct site_subjobs *programs, const char *template,
                           struct error *err)
{
    char *given = template_expand(template, &programs->variables, err);
    char *folder = given ? path_join(strv_get(&programs->variables, "HOME"), given) : nullptr;

    free(given);
    return folder;
}

static int make_scratch(struct site_subjobs *programs, const struct subjob *subjob,
                        struct node_program *program, struct error *err)
{
    strv_unset(&programs->variables, "SCRATCH_DIRECTORY");
    if (!subjob->scratch_parent)
        return 0;
    char *parent = expand_folder(programs, subjob->scratch_parent, err);
    if (!parent)
        return -1;
    char *scratch = xasprintf("%s/gridrun-%s-XXXXXX", parent, programs->job->name.text);
    if (!mkdtemp(scratch)) {
        error_format(err,
                     "cannot make a scratch directory in %s: %m; name another with scratch_dir",
                     parent);
        free(scratch);
        scratch = nullptr;
    }
    free(parent);
    if (!scratch)
        return -1;
    strv_set(&programs->variables, "SCRATCH_DIRECTORY", scratch);
    program->scratch = xstrdup(scratch);
    strv_take(&programs->scratch_folders, scratch);
    return 0;
}

static int choose_directory(struct site_subjobs *programs, const struct subjob *subjob,
                            struct node_program *program, struct error *err)
{
    char *directory = subjob->directory ? expand_folder(programs, subjob->directory, err)
                                        : xstrdup(programs->own_directory);

    if (!directory)
        return -1;
    bool own = strcmp(directory, programs->own_directory) == 0;
    program->directory = directory;
    program->own_folder = own ? xstrdup(directory) : nullptr;
    programs->made_own_directory |= own;
    return own ? folder_create(programs->own_directory, S_IRWXU, err) : 0;
}

static int check_account(const struct site_subjobs *programs, const struct subjob *subjob,
                         struct error *err)
{
    const char *account = strv_get(&programs->variables, "LOGNAME");

    if (subjob->username && strcmp(subjob->username, account) != 0)
        return error_set(err,
                         "the job asks for the account \"%s\", and you are mapped to \"%s\"; "
                         "remove the username attribute",
                         subjob->username, account);
    return 0;
}

/* gridrun is installed alike on the head and the nodes, so they are of one architecture. */
static int check_architecture(const struct subjob *subjob, struct error *err)
{
    /* The kernel's name, and the other names, in xRSL and JSDL, of what such a machine runs. */
    static const char *const kinds[][2] = {
        {"x86_64", " amd64 x86-64 x86 x86_32 i386 i486 i586 i686 "},
        {"i686", " x86 x86_32 i386 i486 i586 "},
        {"aarch64", " arm64 arm "},
        {"ppc64le", " ppc64el powerpc "},
    };
    struct utsname host;

    if (!subjob->architecture || uname(&host) < 0)
        return 0;
    char *word = xasprintf(" %s ", subjob->architecture);
    bool is_met = strcasecmp(subjob->architecture, host.machine) == 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        is_met |= strcmp(kinds[i][0], host.machine) == 0 && strcasestr(kinds[i][1], word);
    free(word);
    return is_met ? 0
                  : error_set(err,
                              "the job asks for the architecture \"%.100s\", and this is %s; name "
                              "another site, or remove the requirement",
                              subjob->architecture, host.machine);
}

static int finish(struct site_subjobs *programs, const struct subjob *subjob,
                  struct node_program *program, struct error *err)
{
    if (check_account(programs, subjob, err) < 0 || check_architecture(subjob, err) < 0
        || make_scratch(programs, subjob, program, err) < 0
        || choose_directory(programs, subjob, program, err) < 0
        || expand_list(programs, &subjob->arguments, &program->arguments, err) < 0
        || expand_list(programs, &subjob->environment, &program->environment, err) < 0
        || expand_list(programs, &subjob->library_path, &program->library_path, err) < 0
        || expand_location(programs, &subjob->input, &program->input, err) < 0)
        return -1;
    program->directory_first = subjob->executable.place == PLACE_SITE && subjob->directory_first;
    return expand_location(programs, &subjob->executable, &program->executable, err);
}

static char *own_directory(const struct site_job *job)
{
    const char *chosen = job->start.submission->workdir, *home = getenv("HOME");
    const char *parent = chosen ? chosen : job->config->workdir;

    if (parent[0] != '/')
        return xasprintf("%s%s%s/%s", home ? home : "", parent[0] == '~' ? "" : "/",
                         parent + (parent[0] == '~'), job->name.text);
    return path_join(parent, job->name.text);
}

char *site_subjobs_software_store(const struct site_subjobs *programs)
{
    char *parent = path_parent(programs->own_directory), *store = path_join(parent, ".software");

    free(parent);
    return store;
}

struct site_subjobs *site_subjobs_create(struct site_job *job)
{
    struct site_subjobs *programs = xcalloc(1, sizeof *programs);
    struct error err;

    programs->job = job;
    programs->own_directory = own_directory(job);
    programs->finished = xcalloc(job->plan->subjob_count, sizeof *programs->finished);
    variables_define(job, programs->own_directory, &programs->variables);
    for (size_t i = 0; i < job->plan->subjob_count; i++) {
        const struct subjob *subjob = &job->start.submission->subjobs[i];
        if (!subjob->count)
            continue;
        programs->finished[i] = (struct node_program){
            .subjob = i,
            .appnum = subjob->appnum,
            .cpus_per_rank = subjob->resources.cpus_per_rank,
            .gpus = subjob->resources.gpus_per_rank,
            .memory = subjob->resources.memory_per_rank,
            .cpu_time = subjob->resources.cpu_time,
            .setup = xstrdup(subjob->setup),
            .bind_to = xstrdup(subjob->bind_to),
            .stage_libraries = subjob->stage_libraries,
        };
        if (finish(programs, subjob, &programs->finished[i], &err) == 0)
            continue;
        CLEAR(node_program, &programs->finished[i]);
        site_job_refuse_subjob(job, i, EXIT_GRIDRUN, err.text);
    }
    return programs;
}

const struct node_program *site_subjobs_get(const struct site_subjobs *programs, size_t subjob)
{
    return programs->finished[subjob].directory ? &programs->finished[subjob] : nullptr;
}

char *site_subjobs_expand(struct site_subjobs *programs, size_t subjob, const char *template,
                          struct error *err)
{
    const char *scratch = programs->finished[subjob].scratch;

    strv_unset(&programs->variables, "SCRATCH_DIRECTORY");
    if (scratch)
        strv_set(&programs->variables, "SCRATCH_DIRECTORY", scratch);
    return template_expand(template, &programs->variables, err);
}

bool site_subjobs_owns(const struct site_subjobs *programs, const char *path)
{
    return path_lies_within(path, programs->own_directory);
}

json_t *site_subjobs_list_directories(const struct site_subjobs *programs)
{
    json_t *directories = json_object();

    for (size_t i = 0; i < programs->job->plan->subjob_count; i++)
        if (programs->finished[i].directory)
            json_set_bytes_at(directories, i, programs->finished[i].directory);
    return directories;
}

json_t *site_subjobs_plan_tidying(const struct site_subjobs *programs)
{
    json_t *plan =
        cleanup_plan_create(programs->made_own_directory ? programs->own_directory : nullptr);

    for (size_t i = 0; i < programs->scratch_folders.count; i++)
        cleanup_plan_remove(plan, programs->scratch_folders.items[i]);
    return plan;
}

void site_subjobs_destroy(struct site_subjobs *programs)
{
    if (!programs)
        return;
    for (size_t i = 0; i < programs->job->plan->subjob_count; i++)
        CLEAR(node_program, &programs->finished[i]);
    strv_clear(&programs->scratch_folders);
    strv_clear(&programs->variables);
    free(programs->finished);
    free(programs->own_directory);
    free(programs);
}
