#include "gass/transfer/tree.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/archive.h"
#include "gass/transfer/filter.h"
#include "gass/transfer/unpacker.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static int pour(const struct archive *archive, struct unpacker *unpacker, struct error *err)
{
    static char block[256 << 10];
    enum commit_result result = COMMIT_MORE;

    for (uint64_t offset = 0; offset < archive_size(archive);) {
        size_t size = MIN(archive_size(archive) - offset, sizeof block);
        ssize_t taken = archive_read(archive, offset, block, size, err) < 0
                            ? -1
                            : unpacker_feed(unpacker, block, size, err);
        if (taken < 0)
            return -1;
        offset += (uint64_t)taken;
    }
    while (result == COMMIT_MORE)
        result = unpacker_commit(unpacker, err);
    return result == COMMIT_DONE ? 0 : -1;
}

int tree_copy(const char *path, const json_t *filter, const char *copy, struct error *err)
{
    struct archive *archive = archive_open(path, (struct baseline){.filter = filter}, err);
    int result = 0;

    if (!archive)
        return errno == ENOENT ? 0 : -1;
    while (result == 0)
        result = archive_scan(archive, err);
    struct unpacker *unpacker = unpacker_create(&(struct destination){.path = copy});
    if (result > 0)
        result = pour(archive, unpacker, err);
    unpacker_destroy(unpacker);
    archive_destroy(archive);
    return result;
}

/* Append each as "/...", from the folder. */
static void list_matches(const char *folder, const struct filter *filter, struct strv *matches)
{
    FTS *walk = fts_open((char *[]){(char *)folder, nullptr},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, nullptr);

    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_level == FTS_ROOTLEVEL || entry->fts_info == FTS_DP)
            continue;
        const char *below = entry->fts_path + strlen(folder);
        enum filter_verdict verdict = filter_judge(filter, below + 1, entry->fts_info == FTS_D);
        if (verdict == FILTER_IN)
            strv_add(matches, below);
        if (verdict != FILTER_SEARCH)
            fts_set(walk, entry, FTS_SKIP);
    }
    if (walk)
        fts_close(walk);
}

static int move(const char *from, const char *to, const char *below, struct error *err)
{
    char *source = xasprintf("%s%s", from, below), *target = xasprintf("%s%s", to, below);
    char *folder = path_parent(target);
    int result = folder_create(folder, ACCESSPERMS, err);

    if (result == 0 && rename(source, target) < 0)
        result = error_set(err, "cannot move %s to %s: %m", source, target);
    free(folder);
    free(target);
    free(source);
    return result;
}

int tree_set_aside(const char *path, const json_t *filter, const char *aside, struct error *err)
{
    struct filter *rules = filter_create(filter);
    struct strv found = {};
    struct stat status;
    int result = 0;

    file_refresh(path);
    if (filter_pattern(rules))
        list_matches(path, rules, &found);
    else if (file_lstat_fresh(path, &status) == 0)
        strv_add(&found, "");
    if (found.count)
        file_remove_tree(aside);
    for (size_t i = 0; result == 0 && i < found.count; i++)
        result = move(path, aside, found.items[i], err);
    strv_clear(&found);
    filter_destroy(rules);
    return result;
}
