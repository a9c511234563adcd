/* Copying and moving what is at a path of this host, in one call. `filter` is as in
 * gass/transfer/filter.h, and may be nullptr. Each returns 0, or -1 with `err` set. */
#ifndef GASS_TRANSFER_TREE_H
#define GASS_TRANSFER_TREE_H

#include "common/util/error.h"

#include <jansson.h>

/* Copy it as it would be staged. It is no failure if there is nothing. */
int tree_copy(const char *path, const json_t *filter, const char *copy, struct error *err);

/* Move it to `aside`, in place of whatever is there; or do nothing if there is nothing. With a
 * pattern, `path` and `aside` are folders, and only the matches move. */
int tree_set_aside(const char *path, const json_t *filter, const char *aside, struct error *err);

#endif
