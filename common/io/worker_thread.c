#include "common/io/worker_thread.h"

#include "common/util/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct worker_thread {
    worker_thread_function *work;
    json_t *orders, *_Atomic result;
    int bell;
    atomic_int users;

    /* Only the loop's thread uses these. */
    struct task *listener;
    task_function *done;
    void *context;
    bool is_done;
};

static void let_go(struct worker_thread *worker)
{
    if (--worker->users > 0)
        return;
    if (worker->bell >= 0)
        close(worker->bell);
    json_decref(worker->orders);
    json_decref(worker->result);
    free(worker);
}

static void *work_in_thread(void *context)
{
    struct worker_thread *worker = context;

    worker->result = worker->work(worker->orders);
    eventfd_write(worker->bell, 1);
    let_go(worker);
    return nullptr;
}

static void hear_bell(void *context)
{
    struct worker_thread *worker = context;

    task_cancel(worker->listener);
    worker->is_done = true;
    worker->done(worker->context);
}

struct worker_thread *worker_thread_start(struct event_base *loop, worker_thread_function *work,
                                          json_t *orders, task_function *done, void *context)
{
    struct worker_thread *worker = xcalloc(1, sizeof *worker);
    pthread_t thread;

    *worker = (struct worker_thread){.work = work,
                                     .orders = orders,
                                     .bell = eventfd(0, EFD_CLOEXEC),
                                     .users = 2,
                                     .done = done,
                                     .context = context};
    if (worker->bell >= 0 && pthread_create(&thread, nullptr, work_in_thread, worker) == 0) {
        pthread_detach(thread);
        worker->listener = task_on_readable(loop, worker->bell, hear_bell, worker);
        return worker;
    }
    /* At the account's limit of processes or descriptors, blocking the loop is better than
     * failing. */
    worker->users = 1;
    worker->result = work(orders);
    worker->listener = task_create(loop, hear_bell, worker);
    task_soon(worker->listener);
    return worker;
}

json_t *worker_thread_result(const struct worker_thread *worker)
{
    return worker->is_done ? worker->result : nullptr;
}

void worker_thread_destroy(struct worker_thread *worker)
{
    if (!worker)
        return;
    task_destroy(worker->listener);
    let_go(worker);
}
