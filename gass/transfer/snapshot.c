#include "gass/transfer/snapshot.h"

#include "common/io/time_slice.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/memory.h"

#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

struct snapshot {
    uint64_t *hashes;
    size_t count;
    bool is_sorted;
    unsigned holders;
};

struct snapshot_scan {
    struct snapshot *snapshot;
    struct strv paths;
    size_t next;
    time_t stamp;
    FTS *walk; /* of paths[next - 1] */
    struct task *worker;
    task_function *wake;
    void *context;
};

struct snapshot *snapshot_create(void)
{
    return snapshot_hold(xcalloc(1, sizeof(struct snapshot)));
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    if (snapshot)
        snapshot->holders++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->holders > 0)
        return;
    free(snapshot->hashes);
    free(snapshot);
}

/* Changing what is hashed would invalidate stored snapshots. The device is left out, since each
 * host that mounts a file system numbers it in its own way. */
static uint64_t hash_file(const char *path, const struct stat *status)
{
    const uint64_t facts[] = {status->st_ino,          status->st_mode,
                              status->st_size,         status->st_mtim.tv_sec,
                              status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
                              status->st_ctim.tv_nsec};
    uint64_t hash = digest_mix(DIGEST_MIX_START, path, strlen(path));

    return S_ISDIR(status->st_mode) ? hash : digest_mix(hash, facts, sizeof facts);
}

static void add_hashes(struct snapshot *snapshot, const void *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(ARRAY_APPEND(snapshot->hashes, snapshot->count),
               (const char *)hashes + i * sizeof(uint64_t), sizeof(uint64_t));
    snapshot->is_sorted = false;
}

void snapshot_add(struct snapshot *snapshot, const char *path, const struct stat *status)
{
    add_hashes(snapshot, &(uint64_t){hash_file(path, status)}, 1);
}

void snapshot_add_all(struct snapshot *snapshot, const struct snapshot *other)
{
    add_hashes(snapshot, other->hashes, other->count);
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    if (left == right)
        return 0;
    return left < right ? -1 : 1;
}

bool snapshot_has(struct snapshot *snapshot, const char *path, const struct stat *status)
{
    if (!snapshot || !snapshot->count)
        return false;
    if (!snapshot->is_sorted)
        qsort(snapshot->hashes, snapshot->count, sizeof(uint64_t), compare_hashes);
    snapshot->is_sorted = true;
    return bsearch(&(uint64_t){hash_file(path, status)}, snapshot->hashes, snapshot->count,
                   sizeof(uint64_t), compare_hashes);
}

uint64_t snapshot_sum(const struct snapshot *snapshot)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < snapshot->count; i++)
        sum += snapshot->hashes[i];
    return sum;
}

int snapshot_append(const struct snapshot *snapshot, const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0)
        return error_set(err, "cannot write %s: %m", path);
    /* A write that was cut short must not shift all later ones. */
    off_t size = lseek(fd, 0, SEEK_END), excess = size % (off_t)sizeof(uint64_t);
    bool written = (!excess || ftruncate(fd, size - excess) == 0)
                   && file_write_all(fd, snapshot->hashes, snapshot->count * sizeof(uint64_t)) == 0;
    return close(fd) == 0 && written ? 0 : error_set(err, "cannot write %s: %m", path);
}

struct snapshot *snapshot_load(const char *path)
{
    struct snapshot *snapshot = snapshot_create();
    struct error ignored;
    size_t size = 0;

    file_refresh(path);
    char *bytes = file_read(path, SIZE_MAX - 1, &size, &ignored);
    add_hashes(snapshot, bytes, size / sizeof(uint64_t));
    free(bytes);
    return snapshot;
}

json_t *snapshot_to_json(const struct snapshot *snapshot)
{
    return json_stringn_nocheck(snapshot->count ? (const char *)snapshot->hashes : "",
                                snapshot->count * sizeof(uint64_t));
}

struct snapshot *snapshot_from_json(const json_t *json)
{
    struct snapshot *snapshot = snapshot_create();

    add_hashes(snapshot, json_string_value(json), json_string_length(json) / sizeof(uint64_t));
    return snapshot;
}

/* NULL if nothing is there. */
static FTS *begin_walk(const char *path)
{
    file_refresh(path);
    char *top = path_of_entry(path);
    FTS *walk =
        top ? fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL) : NULL;

    free(top);
    return walk;
}

/* Returns false, having closed the walk, at its end. */
static bool add_next(struct snapshot *snapshot, FTS *walk, time_t stamp)
{
    FTSENT *entry = fts_read(walk);
    struct stat status;

    if (!entry) {
        fts_close(walk);
        return false;
    }
    if (entry->fts_info == FTS_DP || file_lstat_fresh(entry->fts_path, &status) < 0)
        return true;
    bool has_stamp = !stamp || (status.st_mtim.tv_sec == stamp && !status.st_mtim.tv_nsec);
    if (S_ISDIR(status.st_mode)
        || (has_stamp && (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))))
        snapshot_add(snapshot, entry->fts_path, &status);
    return true;
}

void snapshot_add_tree(struct snapshot *snapshot, const char *path, time_t stamp)
{
    for (FTS *walk = begin_walk(path); walk && add_next(snapshot, walk, stamp);)
        continue;
}

bool snapshot_scan_has_ended(const struct snapshot_scan *scan)
{
    return !scan->walk && scan->next == scan->paths.count;
}

static void scan_slice(struct snapshot_scan *scan)
{
    for (double until = time_slice_begin(); !snapshot_scan_has_ended(scan);) {
        if (!time_slice_lasts(until)) {
            time_slice_continue(scan->worker);
            return;
        }
        if (!scan->walk)
            scan->walk = begin_walk(scan->paths.items[scan->next++]);
        else if (!add_next(scan->snapshot, scan->walk, scan->stamp))
            scan->walk = NULL;
    }
}

static void continue_scan(void *context)
{
    struct snapshot_scan *scan = context;

    scan_slice(scan);
    if (snapshot_scan_has_ended(scan))
        scan->wake(scan->context);
}

struct snapshot_scan *snapshot_scan_start(struct event_base *loop, struct snapshot *snapshot,
                                          const struct strv *paths, time_t stamp,
                                          task_function *wake, void *context)
{
    struct snapshot_scan *scan = xcalloc(1, sizeof *scan);

    *scan = (struct snapshot_scan){.snapshot = snapshot_hold(snapshot),
                                   .stamp = stamp,
                                   .worker = task_create(loop, continue_scan, scan),
                                   .wake = wake,
                                   .context = context};
    for (size_t i = 0; i < paths->count; i++)
        strv_add(&scan->paths, paths->items[i]);
    scan_slice(scan);
    return scan;
}

void snapshot_scan_destroy(struct snapshot_scan *scan)
{
    if (!scan)
        return;
    if (scan->walk)
        fts_close(scan->walk);
    task_destroy(scan->worker);
    strv_clear(&scan->paths);
    snapshot_release(scan->snapshot);
    free(scan);
}
