/* Work on the disk that cannot be cut into slices, and may take longer than the heartbeats can
 * wait. A thread does it, and shares nothing with the loop but its orders and its result. */
#ifndef COMMON_IO_WORKER_THREAD_H
#define COMMON_IO_WORKER_THREAD_H

#include "common/io/loop.h"

#include <jansson.h>

/* Returns the result, which is not NULL. */
typedef json_t *worker_thread_function(const json_t *orders);

/* Takes the reference to `orders`, which nobody may change. `done` is called from the loop, which
 * the worker keeps alive until then. */
struct worker_thread *worker_thread_start(struct event_base *loop, worker_thread_function *work,
                                          json_t *orders, task_function *done, void *context);

/* NULL until `done` is called. It stays the worker's. */
json_t *worker_thread_result(const struct worker_thread *worker);

/* Work that is under way goes on, unwatched. Accepts NULL. */
void worker_thread_destroy(struct worker_thread *worker);

#endif
