/* An account's store of staged files, each named by its content. Jobs use hard links to them, so an
 * entry can be removed at any time. */
#ifndef GASS_CACHE_H
#define GASS_CACHE_H

#include "gass/digest.h"

#include <stdbool.h>

/* If the cache in `folder` has this content, make `path` a link to it and return true. */
bool cache_link(const char *folder, const struct digest *digest, uint64_t size, const char *path);

/* Remember the verified file at `path`. Best effort: a job does not depend on it. */
void cache_add(const char *folder, const struct digest *digest, const char *path);

#endif
