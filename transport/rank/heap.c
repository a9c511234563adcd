#include "transport/rank/heap.h"

#include "transport/rank/rank_process.h"

void heap_exhausted(void)
{
    process_fail("out of memory; give the ranks more with "
                 "--mem-per-rank");
}

static void *checked(void *memory)
{
    if (!memory)
        heap_exhausted();
    return memory;
}

void *heap_resize(void *old, size_t bytes)
{
    return checked(realloc(old, bytes ? bytes : 1));
}

void *heap_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}
