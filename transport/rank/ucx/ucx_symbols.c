#include "transport/rank/ucx/ucx_symbols.h"

#include "transport/rank/rank_process.h"

#include <pthread.h>

struct real_functions real;

static void *find(const char *name)
{
    void *function = process_find(name, "libucp.so.0");

    if (!function)
        process_fail("the UCX library here has no %s; use an MPICH built on UCX 1.10 or later",
                     name);
    return function;
}

static void find_all(void)
{
#define FIND(name) real.name = find(#name);
    REAL_FUNCTIONS(FIND)
#undef FIND
}

void real_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!process_is_carried())
        pthread_once(&once, find_all);
}
