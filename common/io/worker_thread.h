/* Work on the disk that cannot be cut into slices, and may take longer than the heartbeats can
 * wait. A thread does it, and shares nothing with the loop but its orders and its result. */
#ifndef COMMON_IO_WORKER_THREAD_H
#define COMMON_IO_WORKER_THREAD_H

#include "common/io/loop.h"

#include <jansson.h>

/* Returns the result, which is not nullptr. */
typedef json_t *worker_thread_function(const json_t *orders);

/* Run `work(orders)` on a thread, and then call `done` from the loop, which keeps running until
 * then. Takes the reference to `orders`, which nobody may change. */
struct worker_thread *worker_thread_start(struct event_base *loop, worker_thread_function *work,
                                          json_t *orders, task_function *done, void *context);

/* nullptr until `done` is called. The worker owns the result. */
json_t *worker_thread_result(const struct worker_thread *worker);

/* Work that is under way runs to its end, but `done` is not called. Accepts nullptr. */
void worker_thread_destroy(struct worker_thread *worker);

#endif
