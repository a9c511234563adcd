#include "gass/cache/cache.h"

#include "common/util/file.h"
#include "common/util/hex.h"
#include "common/util/memory.h"
#include "common/util/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum { SHARE_OF_ROOM = 4, ALLOWANCE_SECONDS = 7 * 24 * 3600, STRAY_SECONDS = 24 * 3600 };
/* A link whose target is the number of bytes that cache_give_way() allowed. */
static const char allowance_name[] = "allowance";

struct cache_entry {
    char name[2 * PIECE_DIGEST_SIZE + 1];
    struct timespec used;
    uint64_t size;
};

char *cache_path(const char *folder, const struct piece_name *name)
{
    char text[2 * PIECE_DIGEST_SIZE + 1];

    hex_encode(name->digest, sizeof name->digest, text);
    return path_join(folder, text);
}

bool cache_has(const char *folder, const struct piece_name *name)
{
    char *entry = cache_path(folder, name);
    bool found = utimensat(AT_FDCWD, entry, nullptr, 0) == 0;

    free(entry);
    return found;
}

void cache_adopt(const char *folder, const struct piece_name *name, const char *path)
{
    char *entry = cache_path(folder, name);
    struct error ignored;

    if (rename(path, entry) < 0
        && (folder_create(folder, S_IRWXU, &ignored) < 0 || rename(path, entry) < 0))
        unlink(path);
    free(entry);
}

static int by_last_use(const void *a, const void *b)
{
    struct timespec first = ((const struct cache_entry *)a)->used;
    struct timespec second = ((const struct cache_entry *)b)->used;

    if (first.tv_sec != second.tv_sec)
        return first.tv_sec < second.tv_sec ? -1 : 1;
    return (first.tv_nsec > second.tv_nsec) - (first.tv_nsec < second.tv_nsec);
}

/* `room` is what the disk has free. */
static uint64_t trim(const char *folder, uint64_t limit, uint64_t room)
{
    DIR *listing = opendir(folder);
    struct cache_entry *entries = nullptr;
    size_t count = 0;
    uint64_t total = 0;
    struct stat status;

    if (!listing)
        return 0;
    for (struct dirent *found; (found = readdir(listing));) {
        if (fstatat(dirfd(listing), found->d_name, &status, 0) < 0)
            continue;
        if (text_after(found->d_name, CACHE_ARRIVAL)
            && time(nullptr) - status.st_mtime > STRAY_SECONDS)
            unlinkat(dirfd(listing), found->d_name, 0);
        if (!hex_is_valid(found->d_name, PIECE_DIGEST_SIZE))
            continue;
        struct cache_entry *entry = ARRAY_APPEND(entries, count);
        memcpy(entry->name, found->d_name, sizeof entry->name);
        entry->used = status.st_mtim;
        entry->size = (uint64_t)MAX(status.st_size, status.st_blocks * S_BLKSIZE);
        total += entry->size;
    }
    uint64_t before = total;
    limit = MIN(limit, room / SHARE_OF_ROOM + total / SHARE_OF_ROOM);
    if (count && total > limit)
        qsort(entries, count, sizeof *entries, by_last_use);
    for (size_t i = 0; i < count && total > limit; i++) {
        unlinkat(dirfd(listing), entries[i].name, 0);
        total -= entries[i].size;
    }
    free(entries);
    closedir(listing);
    return before;
}

uint64_t cache_trim(const char *folder, uint64_t limit)
{
    return trim(folder, limit, UINT64_MAX);
}

void cache_fit(const char *folder, uint64_t limit)
{
    char *link = path_join(folder, allowance_name), allowance[24] = "";
    struct statvfs disk;
    struct stat status;

    if (lstat(link, &status) == 0 && time(nullptr) - status.st_mtime < ALLOWANCE_SECONDS
        && readlink(link, allowance, sizeof allowance - 1) > 0)
        limit = MIN(limit, strtoull(allowance, nullptr, 10));
    /* Some file systems do not tell their size. */
    bool is_told = statvfs(folder, &disk) == 0 && disk.f_blocks;
    trim(folder, limit, is_told ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX);
    free(link);
}

bool cache_give_way(const char *folder)
{
    uint64_t freed = cache_trim(folder, 0);
    char *link = path_join(folder, allowance_name), *allowance = xasprintf("%" PRIu64, freed / 2);

    if (freed) {
        unlink(link);
        (void)!symlink(allowance, link);
    }
    free(allowance);
    free(link);
    return freed;
}
