/* Allocation that ends the job when memory runs out: a rank that left a collective halfway would
 * leave the others waiting. Release with free(). */
#ifndef TRANSPORT_RANK_HEAP_H
#define TRANSPORT_RANK_HEAP_H

#include <stdlib.h>

[[noreturn]] void heap_exhausted(void);

/* As realloc(); `old` may be nullptr. */
[[gnu::returns_nonnull]] void *heap_resize(void *old, size_t bytes);

/* As calloc(). */
[[gnu::returns_nonnull]] void *heap_zeroed(size_t count, size_t size);

#endif
