/* Which known name a misspelt one was meant to be. */
#ifndef RSL_NEAREST_H
#define RSL_NEAREST_H

#include "common/util/error.h"

#include <stddef.h>

/* Set `wrong`, leave the rest zero, and offer every known name. */
struct nearest {
    const char *wrong;
    const char *best; /* nullptr while no name was close */
    size_t distance;
};

/* Consider `name` as a match, ignoring case, '_' and '-'. `name` must outlive `nearest`. */
void nearest_offer(struct nearest *nearest, const char *name);

/* Add "; did you mean BEST?" to `err`, or "; OTHERWISE" if no name was close. Returns -1. */
int nearest_advise(const struct nearest *nearest, const char *otherwise, struct error *err);

#endif
