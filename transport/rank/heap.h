/* Allocation that ends the job when memory runs out: a rank that left a collective halfway would
 * leave the others waiting. Release with free(). */
#ifndef TRANSPORT_RANK_HEAP_H
#define TRANSPORT_RANK_HEAP_H

#include <stdlib.h>

_Noreturn void heap_exhausted(void);

/* As realloc(); `old` may be NULL. */
void *heap_resize(void *old, size_t bytes) __attribute__((returns_nonnull));

/* As calloc(). */
void *heap_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));

#endif
