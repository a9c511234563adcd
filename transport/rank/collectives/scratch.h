/* Working memory for the segments of collective operations. Some is kept between operations:
 * malloc() hands large blocks back to the kernel, and faulting them in again takes longer than
 * reducing what they hold. Safe to call from any thread. */
#ifndef TRANSPORT_RANK_COLLECTIVES_SCRATCH_H
#define TRANSPORT_RANK_COLLECTIVES_SCRATCH_H

#include <stddef.h>

/* A list of blocks. nullptr is the empty one. */
struct scratch;

/* Add a block to `list`, and return its memory, which is aligned for any type. */
[[gnu::returns_nonnull]] void *scratch_add(struct scratch **list, size_t bytes);

void scratch_release(struct scratch *list);

#endif
