#include "transport/rank/abi/thunk.h"

#include "transport/rank/rank_process.h"

#include <pthread.h>

enum { POOL_SIZE = 512 };

static struct slot {
    struct thunk thunk;
    enum { SLOT_FREE, SLOT_SHARED, SLOT_PRIVATE } use;
    int handle;
} slots[POOL_SIZE];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static thread_local struct slot *newest;
[[gnu::tls_model("initial-exec")]] thread_local int thunk_handled_code;

[[gnu::noinline]] static void run(word a, word b, word c, word d, unsigned index)
{
    slots[index].thunk.run(&slots[index].thunk, (word[]){a, b, c, d});
    if (slots[index].thunk.kind != TYPE)
        thunk_handled_code = slots[index].thunk.hides_error ? THUNK_HIDDEN : *(int *)b;
}

/* The numbers are octal. */
// clang-format off
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) \
                         EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define POOL(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03) \
                SIXTY_FOUR(X, 04) SIXTY_FOUR(X, 05) SIXTY_FOUR(X, 06) SIXTY_FOUR(X, 07)
// clang-format on
#define DEFINE(index)                                                                              \
    static void entry_##index(word a, word b, word c, word d)                                      \
    {                                                                                              \
        run(a, b, c, d, index);                                                                    \
    }
#define LIST(index) entry_##index,

POOL(DEFINE)

static void (*const entries[POOL_SIZE])(word, word, word, word) = {POOL(LIST)};

static struct slot *find_shared(const struct thunk *wanted)
{
    for (struct slot *slot = slots; slot < slots + POOL_SIZE && slot->thunk.run; slot++)
        if (slot->use == SLOT_SHARED && slot->thunk.function == wanted->function
            && slot->thunk.run == wanted->run && slot->thunk.kind == wanted->kind
            && slot->thunk.language == wanted->language)
            return slot;
    return nullptr;
}

static struct slot *take_free(void)
{
    for (struct slot *slot = slots; slot < slots + POOL_SIZE; slot++)
        if (slot->use == SLOT_FREE)
            return slot;
    process_fail("the program has over %d different operations and error handlers, which a carried "
                 "job cannot hold; reuse them",
                 POOL_SIZE);
}

void *thunk_create(const struct thunk *wanted, bool is_private)
{
    pthread_mutex_lock(&lock);
    newest = is_private ? nullptr : find_shared(wanted);
    if (!newest) {
        newest = take_free();
        *newest = (struct slot){.thunk = *wanted, .use = is_private ? SLOT_PRIVATE : SLOT_SHARED};
    }
    pthread_mutex_unlock(&lock);
    return entries[newest - slots];
}

struct thunk *thunk_newest(void)
{
    return &newest->thunk;
}

void thunk_tie_newest(int handle)
{
    struct thunk ended = {};

    pthread_mutex_lock(&lock);
    for (struct slot *slot = slots; slot < slots + POOL_SIZE && slot->thunk.run; slot++) {
        if (slot->use == SLOT_PRIVATE && slot->handle == handle) {
            slot->use = SLOT_FREE;
            ended = slot->thunk;
        }
    }
    newest->handle = handle;
    pthread_mutex_unlock(&lock);
    if (ended.destroy)
        ended.destroy(ended.state);
}
