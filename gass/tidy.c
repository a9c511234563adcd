#include "gass/tidy.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

json_t *tidy_plan_create(const char *folder, time_t stamp)
{
    return json_pack("{so sI s[] s[] s[]}", "folder", json_bytes(folder), "stamp",
                     (json_int_t)stamp, "remove", "inputs", "outputs");
}

void tidy_plan_remove(json_t *plan, const char *path)
{
    json_array_append_new(json_object_get(plan, "remove"), json_bytes(path));
}

void tidy_plan_input(json_t *plan, const char *path)
{
    json_array_append_new(json_object_get(plan, "inputs"), json_bytes(path));
}

void tidy_plan_output(json_t *plan, const char *path)
{
    json_array_append_new(json_object_get(plan, "outputs"), json_bytes(path));
}

static bool lies_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

/* The real path of the entry itself, even if it is a link. NULL unless it lies within `folder`. */
static char *locate_within(const char *path, const char *folder)
{
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    char *resolved = is_link ? path_parent(path) : xstrdup(path), *real = realpath(resolved, NULL);
    char *found = NULL;

    if (real && lies_within(real, folder))
        found = is_link ? path_join(real, basename(path)) : xstrdup(real);
    free(real);
    free(resolved);
    return found;
}

/* Links and empty folders hold no results, so they go too. */
static void remove_unchanged(char *path, time_t stamp)
{
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        const struct timespec *changed = &entry->fts_statp->st_mtim;
        if (entry->fts_info == FTS_DP)
            rmdir(entry->fts_path);
        else if (entry->fts_info == FTS_SL
                 || (entry->fts_info == FTS_F && changed->tv_sec == stamp && !changed->tv_nsec))
            unlink(entry->fts_path);
    }
    if (walk)
        fts_close(walk);
}

static void remove_empty_parents(char *path, const char *folder)
{
    for (char *slash; (slash = strrchr(path, '/')) > path + strlen(folder);) {
        *slash = '\0';
        if (rmdir(path) < 0)
            return;
    }
}

static void clear_own(const json_t *plan, const char *key, const char *folder, bool all)
{
    struct words paths = {0};

    json_words_value(json_object_get(plan, key), &paths);
    for (size_t i = 0; i < paths.count; i++) {
        char *path = locate_within(paths.items[i], folder);
        if (!path)
            continue;
        if (all)
            file_remove_tree(path);
        else
            remove_unchanged(path, json_get_integer(plan, "stamp"));
        remove_empty_parents(path, folder);
        free(path);
    }
    words_clear(&paths);
}

bool tidy_carry_out(const json_t *plan)
{
    char *given = json_get_bytes(plan, "folder"), *folder = given ? realpath(given, NULL) : NULL;
    struct words paths = {0};

    json_words_value(json_object_get(plan, "remove"), &paths);
    for (size_t i = 0; i < paths.count; i++)
        file_remove_tree(paths.items[i]);
    if (folder) {
        clear_own(plan, "outputs", folder, true);
        clear_own(plan, "inputs", folder, false);
    }
    bool left = folder && rmdir(folder) < 0 && errno == ENOTEMPTY;
    words_clear(&paths);
    free(folder);
    free(given);
    return left;
}
