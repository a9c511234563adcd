#include "gass/chore.h"

#include "common/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct chore {
    chore_function *work;
    json_t *orders, *_Atomic result;
    int bell;
    atomic_int users;

    /* The loop's alone. */
    struct task *listener;
    task_function *done;
    void *context;
    bool is_done;
};

static void let_go(struct chore *chore)
{
    if (--chore->users > 0)
        return;
    if (chore->bell >= 0)
        close(chore->bell);
    json_decref(chore->orders);
    json_decref(chore->result);
    free(chore);
}

static void *work_in_thread(void *context)
{
    struct chore *chore = context;

    chore->result = chore->work(chore->orders);
    eventfd_write(chore->bell, 1);
    let_go(chore);
    return NULL;
}

static void hear_bell(void *context)
{
    struct chore *chore = context;

    task_cancel(chore->listener);
    chore->is_done = true;
    chore->done(chore->context);
}

struct chore *chore_start(struct event_base *loop, chore_function *work, json_t *orders,
                          task_function *done, void *context)
{
    struct chore *chore = xcalloc(1, sizeof *chore);
    pthread_t thread;

    *chore = (struct chore){.work = work,
                            .orders = orders,
                            .bell = eventfd(0, EFD_CLOEXEC),
                            .users = 2,
                            .done = done,
                            .context = context};
    if (chore->bell >= 0 && pthread_create(&thread, NULL, work_in_thread, chore) == 0) {
        pthread_detach(thread);
        chore->listener = task_on_readable(loop, chore->bell, hear_bell, chore);
        return chore;
    }
    /* At the account's limit of processes or descriptors, a pause is better than a failure. */
    chore->users = 1;
    chore->result = work(orders);
    chore->listener = task_create(loop, hear_bell, chore);
    task_soon(chore->listener);
    return chore;
}

json_t *chore_result(const struct chore *chore)
{
    return chore->is_done ? chore->result : NULL;
}

void chore_destroy(struct chore *chore)
{
    if (!chore)
        return;
    task_destroy(chore->listener);
    let_go(chore);
}
