#include "common/io/loop.h"

#include "common/util/memory.h"

#include <malloc.h>
#include <signal.h>

struct task {
    struct event *event;
    task_function *function;
    void *context;
};

struct event_base *loop_create(void)
{
    struct event_config *config = xcheck(event_config_new());

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Handing large buffers back to the kernel would cost a page fault for each 4 KiB relayed. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
    /* Timers would otherwise fire on the kernel's tick, and a pacer would send in bursts. */
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV
                                      | EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *loop = xcheck(event_base_new_with_config(config));
    event_config_free(config);
    return loop;
}

static void run_task(evutil_socket_t, short, void *context)
{
    struct task *task = context;

    task->function(task->context);
}

static struct task *create(struct event_base *loop, int fd, short what, task_function *function,
                           void *context)
{
    struct task *task = xcalloc(1, sizeof *task);

    *task = (struct task){xcheck(event_new(loop, fd, what, run_task, task)), function, context};
    if (what)
        task_resume(task);
    return task;
}

struct task *task_create(struct event_base *loop, task_function *function, void *context)
{
    return create(loop, -1, 0, function, context);
}

struct task *task_on_readable(struct event_base *loop, int fd, task_function *function,
                              void *context)
{
    return create(loop, fd, EV_READ | EV_PERSIST, function, context);
}

struct task *task_on_signal(struct event_base *loop, int number, task_function *function,
                            void *context)
{
    return create(loop, number, EV_SIGNAL | EV_PERSIST, function, context);
}

void task_soon(struct task *task)
{
    event_active(task->event, EV_TIMEOUT, 1);
}

void task_after(struct task *task, double seconds)
{
    long long microseconds = seconds > 0 ? (long long)(seconds * 1e6) : 0;

    event_add(task->event, &(struct timeval){microseconds / 1000000, microseconds % 1000000});
}

void task_resume(struct task *task)
{
    event_add(task->event, nullptr);
}

void task_cancel(struct task *task)
{
    event_del(task->event);
}

int task_is_pending(const struct task *task)
{
    return event_pending(task->event, EV_TIMEOUT | EV_READ, nullptr);
}

void task_destroy(struct task *task)
{
    if (!task)
        return;
    event_free(task->event);
    free(task);
}
