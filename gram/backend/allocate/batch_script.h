/* Putting one batch script in a scheduler's queue, in a way that never leaves the job there. */
#ifndef GRAM_BACKEND_ALLOCATE_BATCH_SCRIPT_H
#define GRAM_BACKEND_ALLOCATE_BATCH_SCRIPT_H

#include "gram/backend/allocate/scheduler.h"

/* Submit a script that runs the holder (gram/holder_protocol.h), by the command `request`. Returns
 * a socket to a process that submits it, or -1 with `err` set.
 *
 * That process writes the job's id as a line. If it has none, it ends, and `messages` has why. It
 * cancels the job when the socket closes, as when the manager is killed, unless it was sent a
 * line. */
int batch_script_submit(struct allocation *allocation, const struct scheduler *scheduler,
                        const struct strv *request, size_t serial, int messages, struct error *err);

/* What the script wrote to stderr, if its node shares the spool; else "". To free. */
char *batch_script_read_log(const struct allocation *allocation);

#endif
