#include "launcher/staging/local_files.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/compare.h"
#include "gass/transfer/filter.h"
#include "rsl/template.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The file's path at a site that is like this host, to free; nullptr if it is unknown here. */
static char *guess_at_site(const struct run *run, const struct job_file *file)
{
    const char *directory = run->job->subjobs[file->subjob].directory;
    struct strv variables = {};
    struct error ignored;

    if (!file->near || !directory)
        return nullptr;
    if (getenv("HOME"))
        strv_set(&variables, "HOME", getenv("HOME"));
    char *template = path_join(directory, file->near);
    char *at_site = template_expand(template, &variables, &ignored);
    strv_clear(&variables);
    free(template);
    return at_site;
}

static char *find_at_site(const struct run *run, const struct job_file *file)
{
    const struct plan_site *site = &run->plan.sites[run->plan.subjobs[file->subjob].site];

    return run->plan.throwaway || site->kind == SITE_THIS_MACHINE ? guess_at_site(run, file)
                                                                  : nullptr;
}

bool local_file_may_be_in_place(const struct run *run, const struct job_file *file)
{
    char *there = guess_at_site(run, file), *here = xstrdup(file->far.path);
    struct stat status;

    while (there && stat(here, &status) < 0 && strcmp(basename(there), basename(here)) == 0) {
        replace_text(&there, path_parent(there));
        replace_text(&here, path_parent(here));
    }
    bool same = there && file_is_same(there, here);
    free(there);
    free(here);
    return same;
}

bool local_file_is_in_place(const struct run *run, const struct job_file *file, const char *path)
{
    char *at_site = find_at_site(run, file);
    bool same = at_site && file_is_same(at_site, path);

    free(at_site);
    return same;
}

/* Fails with the name of a file whose content the copy would replace. The first `top` bytes of
 * `source` are the input's own path. */
static int check_copy(const char *source, const char *target, const struct filter *filter,
                      size_t top, struct error *err)
{
    struct stat status;

    if (lstat(target, &status) < 0 || file_is_same(source, target))
        return 0;
    if (source[top]
        && filter_judge(filter, source + top + 1, S_ISDIR(status.st_mode)) == FILTER_OUT)
        return 0;
    if (S_ISREG(status.st_mode))
        return compare_is_complete(source, target) ? 0 : error_set(err, "%s", target);
    struct strv names = {};
    int result = 0;
    if (S_ISDIR(status.st_mode))
        folder_list(source, &names);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        char *from = path_join(source, names.items[i]), *to = path_join(target, names.items[i]);
        result = check_copy(from, to, filter, top, err);
        free(from);
        free(to);
    }
    strv_clear(&names);
    return result;
}

int local_file_check_input(const struct run *run, const struct job_file *file, struct error *err)
{
    bool keeps_its_name = file->match || file->is_synced
                          || (file->near && strcmp(file->near, basename(file->far.path)) == 0);
    char *at_site = keeps_its_name ? find_at_site(run, file) : nullptr;
    json_t *description = job_file_filter(file);
    struct filter *filter = filter_create(description);
    int result =
        at_site ? check_copy(file->far.path, at_site, filter, strlen(file->far.path), err) : 0;

    filter_destroy(filter);
    json_decref(description);
    free(at_site);
    if (result == 0)
        return 0;
    return error_set(err,
                     "the input %s would replace %s, since local ranks work in your own folder; "
                     "move that away, or name ./%s as the destination",
                     file->far.path, err->text, file->near);
}
