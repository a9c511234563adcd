/* A set of files, each as it was at one moment. Any later write, rename, link or change of mode
 * takes a file out of the set, even if its size and modification time are put back. A folder is
 * known by its path alone. Paths are real ones, as path_of_entry() gives them, and each is stored
 * as a hash of 8 bytes. */
#ifndef GASS_TRANSFER_SNAPSHOT_H
#define GASS_TRANSFER_SNAPSHOT_H

#include "common/io/loop.h"
#include "common/util/error.h"
#include "common/util/strv.h"

#include <jansson.h>
#include <stdint.h>
#include <sys/stat.h>

/* Creating and holding each give a reference, for snapshot_release(). Holding and releasing accept
 * nullptr. */
struct snapshot *snapshot_create(void);
struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);

void snapshot_add(struct snapshot *snapshot, const char *path, const struct stat *status);
void snapshot_add_all(struct snapshot *snapshot, const struct snapshot *other);

/* Add what is at `path` and below, following no link. Unless `stamp` is 0, a file or link counts
 * only if its modification time is exactly `stamp`. */
void snapshot_add_tree(struct snapshot *snapshot, const char *path, time_t stamp);

/* The same, but only what a filter lets pass (gass/transfer/filter.h). It may be nullptr. */
void snapshot_add_filtered(struct snapshot *snapshot, const char *path, time_t stamp,
                           const json_t *filter);

/* A nullptr snapshot counts as empty. */
bool snapshot_has(struct snapshot *snapshot, const char *path, const struct stat *status);

size_t snapshot_count(const struct snapshot *snapshot);

/* Equal for two snapshots that were given the same files. */
uint64_t snapshot_sum(const struct snapshot *snapshot);

/* Add the snapshot to a file, which is made if need be. Returns 0, or -1 with `err` set. */
int snapshot_append(const struct snapshot *snapshot, const char *path, struct error *err);

/* All that was added to the file; an empty snapshot if it cannot be read. */
struct snapshot *snapshot_load(const char *path);

/* For a worker thread's input (common/io/worker_thread.h). The JSON holds raw bytes, so it cannot
 * be printed. */
json_t *snapshot_to_json(const struct snapshot *snapshot);
struct snapshot *snapshot_from_json(const json_t *json);

/* Append to `trees`, a JSON array, one for snapshot_scan_start(). `filter` may be nullptr. */
void snapshot_list_tree(json_t *trees, const char *path, json_t *filter);

/* snapshot_add_filtered() for each of `trees`, a slice at a time. `wake` is called when the scan
 * ends, unless it has already ended when this returns. */
struct snapshot_scan *snapshot_scan_start(struct event_base *loop, struct snapshot *snapshot,
                                          json_t *trees, time_t stamp, task_function *wake,
                                          void *context);
bool snapshot_scan_has_ended(const struct snapshot_scan *scan);

/* Accepts nullptr. */
void snapshot_scan_destroy(struct snapshot_scan *scan);

#endif
