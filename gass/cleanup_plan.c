#include "gass/cleanup_plan.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

json_t *cleanup_plan_create(const char *folder)
{
    return json_pack("{so s[] s[] s[]}", "folder", json_bytes(folder), "remove", "inputs",
                     "outputs");
}

void cleanup_plan_folder(json_t *plan, const char *folder)
{
    json_object_set_new(plan, "folder", json_bytes(folder));
}

void cleanup_plan_remove(json_t *plan, const char *path)
{
    json_array_append_new(json_object_get(plan, "remove"), json_bytes(path));
}

void cleanup_plan_input(json_t *plan, const char *path)
{
    json_array_append_new(json_object_get(plan, "inputs"), json_bytes(path));
}

void cleanup_plan_output(json_t *plan, const char *path)
{
    json_array_append_new(json_object_get(plan, "outputs"), json_bytes(path));
}

void cleanup_plan_recall_inputs(const json_t *plan, struct snapshot *inputs)
{
    time_t stamp = json_get_integer(plan, "stamp");
    struct strv paths = {};

    json_strv_value(json_object_get(plan, "inputs"), &paths);
    for (size_t i = 0; stamp && i < paths.count; i++)
        snapshot_add_tree(inputs, paths.items[i], stamp);
    strv_clear(&paths);
}

/* Removing a hard link changes the file's ctime, which takes its other names out of `copied`. So
 * such files are only listed in `files`, to be removed once all have been checked. */
static void remove_copied(char *path, struct snapshot *copied, struct strv *files,
                          struct strv *folders)
{
    FTS *walk =
        fts_open((char *[]){path, nullptr}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, nullptr);
    struct stat status;

    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DP) {
            strv_add(folders, entry->fts_path);
        } else if (file_lstat_fresh(entry->fts_path, &status) == 0 && !S_ISDIR(status.st_mode)
                   && snapshot_has(copied, entry->fts_path, &status)) {
            if (status.st_nlink > 1)
                strv_add(files, entry->fts_path);
            else
                unlink(entry->fts_path);
        }
    }
    if (walk)
        fts_close(walk);
}

static void remove_staged(const json_t *plan, const char *folder, struct snapshot *copied)
{
    struct strv paths = {}, files = {}, folders = {};

    json_strv_value(json_object_get(plan, "outputs"), &paths);
    json_strv_value(json_object_get(plan, "inputs"), &paths);
    for (size_t i = 0; i < paths.count; i++) {
        file_refresh(paths.items[i]);
        char *path = path_of_entry(paths.items[i]);
        if (path && path_lies_within(path, folder)) {
            remove_copied(path, copied, &files, &folders);
            for (char *slash; (slash = strrchr(path, '/')) > path + strlen(folder);) {
                *slash = '\0';
                strv_add(&folders, path);
            }
        }
        free(path);
    }
    for (size_t i = 0; i < files.count; i++)
        unlink(files.items[i]);
    /* rmdir() removes only empty folders, which hold no results. */
    for (size_t i = 0; i < folders.count; i++)
        rmdir(folders.items[i]);
    strv_clear(&folders);
    strv_clear(&files);
    strv_clear(&paths);
}

static bool holds_only_copied(char *folder, struct snapshot *copied)
{
    FTS *walk =
        fts_open((char *[]){folder, nullptr}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, nullptr);
    bool is_copied = walk;
    struct stat status;

    for (FTSENT *entry; is_copied && (entry = fts_read(walk));)
        is_copied =
            entry->fts_info == FTS_DP
            || (entry->fts_info != FTS_DNR && file_lstat_fresh(entry->fts_path, &status) == 0
                && snapshot_has(copied, entry->fts_path, &status));
    if (walk)
        fts_close(walk);
    return is_copied;
}

char *cleanup_plan_discard(const json_t *plan, struct snapshot *copied)
{
    enum { MANY = 1000 };
    char *given = snapshot_count(copied) >= MANY ? json_get_bytes(plan, "folder") : nullptr;
    char *folder = given ? realpath(given, nullptr) : nullptr, *discarded = nullptr;
    struct stat status;

    if (folder) {
        file_refresh(folder);
        discarded = xasprintf("%s" CLEANUP_DISCARDED_SUFFIX, folder);
    }
    if (folder && file_lstat_fresh(folder, &status) == 0)
        snapshot_add(copied, folder, &status);
    if (folder && (!holds_only_copied(folder, copied) || rename(folder, discarded) < 0))
        replace_text(&discarded, nullptr);
    free(folder);
    free(given);
    return discarded;
}

bool cleanup_plan_carry_out(const json_t *plan, struct snapshot *copied)
{
    char *given = json_get_bytes(plan, "folder"),
         *folder = given ? realpath(given, nullptr) : nullptr;
    struct strv paths = {};

    json_strv_value(json_object_get(plan, "remove"), &paths);
    for (size_t i = 0; i < paths.count; i++) {
        file_refresh(paths.items[i]);
        file_remove_tree(paths.items[i]);
    }
    if (folder)
        remove_staged(plan, folder, copied);
    bool left = folder && rmdir(folder) < 0 && errno == ENOTEMPTY;
    strv_clear(&paths);
    free(folder);
    free(given);
    return left;
}
