#include "launcher/staging/targets.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gass/transfer/filter.h"
#include "gass/url/urls.h"
#include "launcher/record/job_record.h"
#include "launcher/staging/local_files.h"
#include "protocol/files.h"
#include "rsl/template.h"
#include "rsl/variables.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A site's list of files, with its own paths for them, must fit in one message. */
enum { NAMED_FILES_MAX = 10000, NAME_BYTES_MAX = 1 << 20 };

struct target_list {
    struct snapshot *files;
    struct snapshot_scan *scan;
    char *saved_at; /* nullptr if the job has no record */
};

/* Sub-jobs that name one file count once, since each node is told only of its own. */
static int check_count(const struct job_file *files, size_t count, struct error *err)
{
    json_t *names = json_object();
    size_t distinct = 0, bytes = 0;

    for (size_t i = 0; i < count && distinct <= NAMED_FILES_MAX; i++) {
        char *key = files[i].near ? xasprintf("%d %s", files[i].role, files[i].near) : nullptr;
        if (key && !json_object_get(names, key)) {
            json_object_set_new_nocheck(names, key, json_true());
            distinct++;
            bytes += strlen(files[i].near);
        }
        free(key);
    }
    json_decref(names);
    if (distinct <= NAMED_FILES_MAX && bytes <= NAME_BYTES_MAX)
        return 0;
    return error_set(err,
                     "the job names more than the limit of %d files, or %s of names, for one site; "
                     "name their folder, which may hold any number",
                     NAMED_FILES_MAX, size_format(NAME_BYTES_MAX).text);
}

/* A key, to free: the URL plus the site's values for variables in it that surely differ by site. */
static char *identify_url(const struct plan *plan, unsigned index, const char *url)
{
    const struct plan_site *site = &plan->sites[index];
    bool by_name = template_uses(url, VARIABLE_SITE);

    return xasprintf("%s %d %u %s",
                     by_name || template_uses(url, "GLOBUS_GATEKEEPER_HOST") ? site->host : "",
                     by_name || template_uses(url, "GLOBUS_GATEKEEPER_PORT") ? site->port : 0,
                     template_uses(url, "GLOBUS_GRAM_JOB_CONTACT") ? index : 0, url);
}

static int claim_url(const struct plan *plan, unsigned site, const char *url, json_t *claims,
                     struct error *err)
{
    char *identity = identify_url(plan, site, url);
    json_t *claim = json_object_get(claims, identity);
    unsigned first = claim ? (unsigned)json_integer_value(claim) : site;
    struct error shown;

    json_object_set_new_nocheck(claims, identity, json_integer(first));
    free(identity);
    if (first == site)
        return 0;
    urls_show(url, &shown);
    return error_set(
        err,
        "sites %s and %s would both store at %s, and one would replace the other; give "
        "each a URL of its own, as with " TEMPLATE_OF(VARIABLE_SITE) " in it",
        plan->sites[first].contact, plan->sites[site].contact, shown.text);
}

/* Missing folders are made later, so check that the nearest existing one is writable. */
static int check_path(const struct job_file *file, struct error *err)
{
    char *at = xstrndup(file->far.path, file->patterned ? strcspn(file->far.path, "%") : SIZE_MAX);
    struct stat status;
    bool is_whole = strcmp(at, file->far.path) == 0;
    int result = 0;

    /* An existing target is fine: it may be a local job's own file, or a folder to add to. */
    if (!is_whole || stat(at, &status) < 0) {
        do {
            *strrchr(at, '/') = '\0';
        } while (*at && stat(at, &status) < 0);
        char *folder = xasprintf("%s/", at);
        if (access(folder, W_OK | X_OK) < 0)
            result = error_set(
                err, "the output %s cannot go to %s: cannot write in %s: %m; name another place",
                file->near, file->far.path, *at ? at : "/");
        free(folder);
    } else if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)
               && strcmp(at, "/dev/null") != 0) {
        result = error_set(
            err, "the output %s cannot go to %s, which is a device or a pipe; name a file",
            file->near, at);
    }
    free(at);
    return result;
}

int targets_check(const struct run *run, struct error *err)
{
    json_t *claims = json_object();
    int result = 0;

    for (unsigned site = 0; result == 0 && site < run->plan.site_count; site++) {
        size_t count;
        struct job_file *files = job_files_list(&run->plan, run->job->subjobs, site, &count);
        result = check_count(files, count, err);
        for (const struct job_file *file = files; result == 0 && count--; file++) {
            if (file->far.place == PLACE_URL && !job_file_is_incoming(file))
                result = claim_url(&run->plan, site, file->far.path, claims, err);
            else if (file->far.place == PLACE_SUBMIT && file->role == FILE_OUTPUT)
                result = check_path(file, err);
        }
        free(files);
    }
    json_decref(claims);
    return result;
}

/* Sites have not yet said their names, so %s and %j match anything. */
static void add_matches(const struct job_file *output, json_t *seen, json_t *trees)
{
    char *pattern = xcalloc(strlen(output->far.path) + 1, 2), *end = pattern;
    json_t *filter = job_file_filter(output);
    glob_t found = {};

    for (const char *at = output->far.path; *at; at++) {
        bool is_escape = output->patterned && at[0] == '%' && at[1];
        at += is_escape;
        bool is_wild = is_escape && *at != '%';
        if (!is_wild && strchr("*?[\\", *at))
            *end++ = '\\';
        *end++ = (char)(is_wild ? '*' : *at);
    }
    glob(pattern, GLOB_NOSORT, nullptr, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *real = realpath(found.gl_pathv[i], nullptr);
        char *key = real ? filter_key(real, filter) : nullptr;
        if (key && !json_object_get(seen, key)) {
            json_object_set_new_nocheck(seen, key, json_true());
            snapshot_list_tree(trees, real, filter);
        }
        free(key);
        free(real);
    }
    globfree(&found);
    json_decref(filter);
    free(pattern);
}

static void add_target(const struct job_file *output, json_t *seen, json_t *trees)
{
    add_matches(output, seen, trees);
    if (!output->is_checkpoint)
        return;
    struct job_file aside = *output;
    char *path = job_file_aside(output, output->far.path);
    aside.far.path = path;
    add_matches(&aside, seen, trees);
    free(path);
}

static void save_list(void *context)
{
    const struct target_list *list = context;
    struct error ignored;

    if (list->saved_at && snapshot_append(list->files, list->saved_at, &ignored) < 0)
        unlink(list->saved_at);
}

static json_t *find_targets(const struct run *run)
{
    json_t *seen = json_object(), *trees = json_array();

    for (unsigned site = 0; site < run->plan.site_count; site++) {
        size_t count;
        struct job_file *files = job_files_list(&run->plan, run->job->subjobs, site, &count);
        for (const struct job_file *file = files; count--; file++)
            if (file->role == FILE_OUTPUT && file->far.place == PLACE_SUBMIT
                && !local_file_is_in_place(run, file, file->far.path))
                add_target(file, seen, trees);
        free(files);
    }
    json_decref(seen);
    return trees;
}

struct target_list *target_list_start(const struct run *run)
{
    struct target_list *list = xcalloc(1, sizeof *list);
    json_t *trees = find_targets(run);

    list->files = snapshot_create();
    if (run->record && json_array_size(trees))
        list->saved_at = path_join(run->record->folder, JOB_RECORD_TARGETS);
    list->scan = snapshot_scan_start(run->loop, list->files, trees, 0, save_list, list);
    if (snapshot_scan_has_ended(list->scan))
        save_list(list);
    json_decref(trees);
    return list;
}

void target_list_protect(const struct target_list *list, const struct run *run,
                         struct claims *claims)
{
    char *path =
        !list && run->record ? path_join(run->record->folder, JOB_RECORD_TARGETS) : nullptr;
    struct snapshot *saved = path ? snapshot_load(path) : nullptr;

    if (list && snapshot_scan_has_ended(list->scan))
        claims_protect_unlisted(claims, list->files);
    else if (saved && snapshot_sum(saved))
        claims_protect_unlisted(claims, saved);
    snapshot_release(saved);
    free(path);
}

void target_list_destroy(struct target_list *list)
{
    if (!list)
        return;
    snapshot_scan_destroy(list->scan);
    snapshot_release(list->files);
    free(list->saved_at);
    free(list);
}
