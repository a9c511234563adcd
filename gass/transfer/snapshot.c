#include "gass/transfer/snapshot.h"

#include "common/io/time_slice.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/transfer/filter.h"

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

struct walk {
    FTS *fts; /* nullptr once it has ended */
    struct filter *filter;
    size_t top_length;
};

struct snapshot_scan {
    struct snapshot *snapshot;
    json_t *trees;
    size_t next;
    time_t stamp;
    struct walk walk; /* of the tree before `next` */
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

size_t snapshot_count(const struct snapshot *snapshot)
{
    return snapshot->count;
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

static struct walk begin_walk(const char *path, const json_t *filter)
{
    file_refresh(path);
    char *top = path_of_entry(path);
    FTS *fts =
        top ? fts_open((char *[]){top, nullptr}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, nullptr)
            : nullptr;
    struct walk walk = {fts, fts ? filter_create(filter) : nullptr, top ? strlen(top) : 0};

    free(top);
    return walk;
}

static void end_walk(struct walk *walk)
{
    if (walk->fts)
        fts_close(walk->fts);
    filter_destroy(walk->filter);
    *walk = (struct walk){};
}

static bool is_left_out(const struct walk *walk, const FTSENT *entry)
{
    const char *below = entry->fts_path + walk->top_length;

    return entry->fts_level > FTS_ROOTLEVEL
           && filter_judge(walk->filter, below + strspn(below, "/"), entry->fts_info == FTS_D)
                  == FILTER_OUT;
}

static void add_next(struct snapshot *snapshot, struct walk *walk, time_t stamp)
{
    FTSENT *entry = fts_read(walk->fts);
    struct stat status;

    if (!entry) {
        end_walk(walk);
        return;
    }
    if (entry->fts_info == FTS_DP)
        return;
    if (is_left_out(walk, entry)) {
        fts_set(walk->fts, entry, FTS_SKIP);
        return;
    }
    if (file_lstat_fresh(entry->fts_path, &status) < 0)
        return;
    bool has_stamp = !stamp || (status.st_mtim.tv_sec == stamp && !status.st_mtim.tv_nsec);
    if (S_ISDIR(status.st_mode)
        || (has_stamp && (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))))
        snapshot_add(snapshot, entry->fts_path, &status);
}

void snapshot_add_filtered(struct snapshot *snapshot, const char *path, time_t stamp,
                           const json_t *filter)
{
    for (struct walk walk = begin_walk(path, filter); walk.fts;)
        add_next(snapshot, &walk, stamp);
}

void snapshot_add_tree(struct snapshot *snapshot, const char *path, time_t stamp)
{
    snapshot_add_filtered(snapshot, path, stamp, nullptr);
}

void snapshot_list_tree(json_t *trees, const char *path, json_t *filter)
{
    json_array_append_new(trees, json_pack("{so sO*}", "path", json_bytes(path), "filter", filter));
}

bool snapshot_scan_has_ended(const struct snapshot_scan *scan)
{
    return !scan->walk.fts && scan->next == json_array_size(scan->trees);
}

static void begin_next_tree(struct snapshot_scan *scan)
{
    const json_t *tree = json_array_get(scan->trees, scan->next++);
    char *path = json_get_bytes(tree, "path");

    scan->walk = begin_walk(path, json_object_get(tree, "filter"));
    free(path);
}

static void scan_slice(struct snapshot_scan *scan)
{
    for (double until = time_slice_begin(); !snapshot_scan_has_ended(scan);) {
        if (!time_slice_lasts(until)) {
            time_slice_continue(scan->worker);
            return;
        }
        if (scan->walk.fts)
            add_next(scan->snapshot, &scan->walk, scan->stamp);
        else
            begin_next_tree(scan);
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
                                          json_t *trees, time_t stamp, task_function *wake,
                                          void *context)
{
    struct snapshot_scan *scan = xcalloc(1, sizeof *scan);

    *scan = (struct snapshot_scan){.snapshot = snapshot_hold(snapshot),
                                   .trees = json_incref(trees),
                                   .stamp = stamp,
                                   .worker = task_create(loop, continue_scan, scan),
                                   .wake = wake,
                                   .context = context};
    scan_slice(scan);
    return scan;
}

void snapshot_scan_destroy(struct snapshot_scan *scan)
{
    if (!scan)
        return;
    end_walk(&scan->walk);
    task_destroy(scan->worker);
    json_decref(scan->trees);
    snapshot_release(scan->snapshot);
    free(scan);
}
