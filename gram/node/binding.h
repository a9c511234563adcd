/* Tying ranks to processors, from what Linux says of the node. */
#ifndef GRAM_NODE_BINDING_H
#define GRAM_NODE_BINDING_H

#include <sched.h>
#include <stddef.h>

/* The processors for the node's rank at `position`, among those `allowed`. `unit` is "hwthread",
 * "core", "socket" or "numa". Ranks take `width` units each, in order, and wrap around. */
cpu_set_t binding_choose(const cpu_set_t *allowed, const char *unit, size_t position, size_t width);

/* How many processors this process may use, which a cpuset or taskset can make fewer than all. */
size_t binding_count_processors(void);

#endif
