/* Forcing files to disk, together and on a worker thread, before their only other copy is removed.
 */
#ifndef GASS_TRANSFER_FSYNC_BATCH_H
#define GASS_TRANSFER_FSYNC_BATCH_H

#include "common/io/loop.h"
#include "common/util/error.h"

/* `wake` is called when fsync_batch_advance() has its answer. */
struct fsync_batch *fsync_batch_create(struct event_base *loop, task_function *wake, void *context);

/* Add a file or folder. Only those that are added before the first fsync_batch_advance() count. */
void fsync_batch_add(struct fsync_batch *flush, const char *path);

/* The first call starts the work. Returns 0 while it is under way; then 1 if all are on disk, or -1
 * with `err` set. */
int fsync_batch_advance(struct fsync_batch *flush, struct error *err);

/* Does not wait for the disk. Accepts nullptr. */
void fsync_batch_destroy(struct fsync_batch *flush);

#endif
