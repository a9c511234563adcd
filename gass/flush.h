/* Forcing files to disk, all at once and beside the loop, before their only other copy is removed.
 */
#ifndef GASS_FLUSH_H
#define GASS_FLUSH_H

#include "common/error.h"
#include "common/loop.h"

/* `wake` is called when flush_advance() has its answer. */
struct flush *flush_create(struct event_base *loop, task_function *wake, void *context);

/* A file or folder. Only those that are added before the first flush_advance() count. */
void flush_add(struct flush *flush, const char *path);

/* Returns 0 while it is under way; then 1 if all are on disk, or -1 with `err` set. */
int flush_advance(struct flush *flush, struct error *err);

/* Does not wait for the disk. Accepts NULL. */
void flush_destroy(struct flush *flush);

#endif
