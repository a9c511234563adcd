/* The grid-mapfile: which account a subject's jobs run under. */
#ifndef PROXY_GRIDMAP_H
#define PROXY_GRIDMAP_H

#include "common/error.h"

/* Read the file at `path` as it is now, and look `subject` up. Returns 1 with its default account
 * in `*account`, to free; 0 if it is not listed; -1 with `err` set if the file cannot be read. */
int gridmap_lookup(const char *path, const char *subject, char **account, struct error *err);

#endif
