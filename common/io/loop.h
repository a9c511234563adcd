/* The event loop of a long-running process. */
#ifndef COMMON_IO_LOOP_H
#define COMMON_IO_LOOP_H

#include <event2/event.h>

/* A new loop. Also readies the process for network work: SIGPIPE and SIGXFSZ are
 * ignored, and the allocator keeps freed buffers for reuse. */
struct event_base *loop_create(void);

typedef void task_function(void *context);

/* A function that the loop calls later. Any task may be destroyed at any time, even by itself. */
struct task *task_create(struct event_base *loop, task_function *function, void *context);

/* Run it once, before the loop next sleeps. Repeated requests count as one. */
void task_soon(struct task *task);

/* Run it once after `seconds`. This replaces any delay that was set before. */
void task_after(struct task *task, double seconds);

void task_cancel(struct task *task);
int task_is_pending(const struct task *task);

/* Accepts nullptr. */
void task_destroy(struct task *task);

/* A task that runs whenever `fd` is readable, or whenever a signal arrives. */
struct task *task_on_readable(struct event_base *loop, int fd, task_function *function,
                              void *context);
struct task *task_on_signal(struct event_base *loop, int number, task_function *function,
                            void *context);

/* Undo task_cancel() for such a task. */
void task_resume(struct task *task);

#endif
