#include "gram/manager/staging/site_subjobs.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "gass/tidy.h"
#include "gram/manager/staging/site_variables.h"
#include "gram/manager/staging/staging.h"
#include "rsl/template.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct site_subjobs {
    struct manager *manager;
    char *own_directory;
    bool made_own_directory;
    struct words variables;
    struct words scratch_folders;
    json_t **finished; /* by sub-job */
};

static int set_expanded(const struct site_subjobs *programs, json_t *program, const char *key,
                        const char *template, struct error *err)
{
    char *text = template_expand(template, &programs->variables, err);

    if (!text)
        return -1;
    json_object_set_new(program, key, json_bytes(text));
    free(text);
    return 0;
}

static int set_expanded_list(const struct site_subjobs *programs, json_t *program, const char *key,
                             const struct words *templates, struct error *err)
{
    struct words texts = {0};
    char *text;

    while (texts.count < templates->count
           && (text = template_expand(templates->items[texts.count], &programs->variables, err)))
        words_take(&texts, text);
    int result = texts.count == templates->count ? 0 : -1;
    json_object_set_new(program, key, json_words(&texts));
    words_clear(&texts);
    return result;
}

/* As in GRAM, a relative folder is taken from the home directory. To free. */
static char *expand_folder(const struct site_subjobs *programs, const char *template,
                           struct error *err)
{
    char *given = template_expand(template, &programs->variables, err);
    char *folder = given ? path_join(words_get(&programs->variables, "HOME"), given) : NULL;

    free(given);
    return folder;
}

static int make_scratch(struct site_subjobs *programs, const struct subjob *subjob, json_t *program,
                        struct error *err)
{
    words_unset(&programs->variables, "SCRATCH_DIRECTORY");
    if (!subjob->scratch_parent)
        return 0;
    char *parent = expand_folder(programs, subjob->scratch_parent, err);
    if (!parent)
        return -1;
    char *scratch = xasprintf("%s/gridrun-%s-XXXXXX", parent, programs->manager->name.text);
    if (!mkdtemp(scratch)) {
        error_format(err,
                     "cannot make a scratch directory in %s: %m; name another with scratch_dir",
                     parent);
        free(scratch);
        scratch = NULL;
    }
    free(parent);
    if (!scratch)
        return -1;
    words_set(&programs->variables, "SCRATCH_DIRECTORY", scratch);
    json_object_set_new(program, "scratch", json_bytes(scratch));
    words_take(&programs->scratch_folders, scratch);
    return 0;
}

static int choose_directory(struct site_subjobs *programs, const struct subjob *subjob,
                            json_t *program, struct error *err)
{
    char *directory = subjob->directory ? expand_folder(programs, subjob->directory, err)
                                        : xstrdup(programs->own_directory);

    if (!directory)
        return -1;
    bool own = strcmp(directory, programs->own_directory) == 0;
    json_object_set_new(program, "directory", json_bytes(directory));
    if (own)
        json_object_set_new(program, "own_folder", json_bytes(directory));
    free(directory);
    programs->made_own_directory |= own;
    return own ? folder_create(programs->own_directory, S_IRWXU, err) : 0;
}

static int check_account(const struct site_subjobs *programs, const struct subjob *subjob,
                         struct error *err)
{
    const char *account = words_get(&programs->variables, "LOGNAME");

    if (subjob->username && strcmp(subjob->username, account) != 0)
        return error_set(err,
                         "the job asks for the account \"%s\", and you are mapped to \"%s\"; "
                         "remove the username attribute",
                         subjob->username, account);
    return 0;
}

static int finish(struct site_subjobs *programs, const struct subjob *subjob, json_t *program,
                  struct error *err)
{
    if (check_account(programs, subjob, err) < 0 || make_scratch(programs, subjob, program, err) < 0
        || choose_directory(programs, subjob, program, err) < 0
        || set_expanded_list(programs, program, "arguments", &subjob->arguments, err) < 0
        || set_expanded_list(programs, program, "environment", &subjob->environment, err) < 0
        || set_expanded_list(programs, program, "library_path", &subjob->library_path, err) < 0)
        return -1;
    if (subjob->input.place == PLACE_SITE
        && set_expanded(programs, program, "stdin", subjob->input.path, err) < 0)
        return -1;
    json_object_set_new(program, "stage_libraries", json_boolean(subjob->stage_libraries));
    if (subjob->executable.place != PLACE_SITE)
        return 0;
    json_object_set_new(program, "directory_first", json_boolean(subjob->directory_first));
    return set_expanded(programs, program, "executable", subjob->executable.path, err);
}

static char *own_directory(const struct manager *manager)
{
    const char *chosen = manager->start.submission->workdir, *home = getenv("HOME");
    const char *parent = chosen ? chosen : manager->config->workdir;

    if (parent[0] != '/')
        return xasprintf("%s%s%s/%s", home ? home : "", parent[0] == '~' ? "" : "/",
                         parent + (parent[0] == '~'), manager->name.text);
    return path_join(parent, manager->name.text);
}

struct site_subjobs *site_subjobs_create(struct manager *manager)
{
    struct site_subjobs *programs = xcalloc(1, sizeof *programs);
    struct error err;

    programs->manager = manager;
    programs->own_directory = own_directory(manager);
    programs->finished = xcalloc(manager->plan->subjob_count, sizeof(json_t *));
    variables_define(manager, programs->own_directory, &programs->variables);
    for (size_t i = 0; i < manager->plan->subjob_count; i++) {
        const struct subjob *subjob = &manager->start.submission->subjobs[i];
        if (!subjob->count)
            continue;
        json_t *program = json_pack("{sI sI so so sI}", "subjob", (json_int_t)i, "appnum",
                                    (json_int_t)subjob->appnum, "setup", json_bytes(subjob->setup),
                                    "bind_to", json_text(subjob->bind_to), "cpus_per_rank",
                                    (json_int_t)subjob->resources.cpus_per_rank);
        if (finish(programs, subjob, program, &err) == 0)
            programs->finished[i] = json_incref(program);
        else
            manager_refuse_subjob(manager, i, EXIT_GRIDRUN, err.text);
        json_decref(program);
    }
    return programs;
}

json_t *site_subjobs_describe(const struct site_subjobs *programs, size_t subjob,
                              bool has_first_rank)
{
    json_t *program = json_copy(programs->finished[subjob]);

    if (!program)
        return NULL;
    json_object_set_new(program, "files",
                        staging_describe(programs->manager->staging, subjob, has_first_rank));
    if (!has_first_rank)
        json_object_del(program, "stdin");
    return program;
}

char *site_subjobs_directory(const struct site_subjobs *programs, size_t subjob)
{
    return json_get_bytes(programs->finished[subjob], "directory");
}

char *site_subjobs_expand(struct site_subjobs *programs, size_t subjob, const char *template,
                          struct error *err)
{
    char *scratch = json_get_bytes(programs->finished[subjob], "scratch");

    words_unset(&programs->variables, "SCRATCH_DIRECTORY");
    if (scratch)
        words_set(&programs->variables, "SCRATCH_DIRECTORY", scratch);
    free(scratch);
    return template_expand(template, &programs->variables, err);
}

bool site_subjobs_owns(const struct site_subjobs *programs, const char *path)
{
    return path_lies_within(path, programs->own_directory);
}

json_t *site_subjobs_list_directories(const struct site_subjobs *programs)
{
    json_t *directories = json_object();

    for (size_t i = 0; i < programs->manager->plan->subjob_count; i++) {
        char *key = xasprintf("%zu", i), *path = json_get_bytes(programs->finished[i], "directory");
        if (path)
            json_object_set_new(directories, key, json_text(path));
        free(path);
        free(key);
    }
    return directories;
}

json_t *site_subjobs_plan_tidying(const struct site_subjobs *programs)
{
    json_t *plan = tidy_plan_create(programs->made_own_directory ? programs->own_directory : NULL);

    for (size_t i = 0; i < programs->scratch_folders.count; i++)
        tidy_plan_remove(plan, programs->scratch_folders.items[i]);
    return plan;
}

void site_subjobs_destroy(struct site_subjobs *programs)
{
    if (!programs)
        return;
    for (size_t i = 0; i < programs->manager->plan->subjob_count; i++)
        json_decref(programs->finished[i]);
    words_clear(&programs->scratch_folders);
    words_clear(&programs->variables);
    free(programs->finished);
    free(programs->own_directory);
    free(programs);
}
