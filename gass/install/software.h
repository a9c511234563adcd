/* A tree of the user's software, such as a conda environment, which a site keeps ready between
 * jobs. Its key is a hash of its listing, followed by its path on the submit host. */
#ifndef GASS_INSTALL_SOFTWARE_H
#define GASS_INSTALL_SOFTWARE_H

#include "common/util/error.h"
#include "common/util/json.h"
#include "common/util/strv.h"

/* On the submit host: the key of the folder at `path`, to free; nullptr with `err` set. `filter` is
 * as in gass/transfer/filter.h. */
char *software_make_key(const char *path, const json_t *filter, struct error *err);

/* At a site: where the tree is or will be kept under `store`, to free. `*is_there` says which, and
 * a tree that is there counts as used. Returns nullptr with `err` set for a malformed key. */
char *software_find(const char *store, const char *key, bool *is_there, struct error *err);

/* Make the tree that has arrived at `arrival`, whose name is `place` and then a dot and more, work
 * at `place`, and move it there. Also removes the trees beside it that have long been unused.
 * Returns 0, or -1 with `err` set; either way `arrival` is gone. */
int software_adopt(const char *arrival, const char *place, const char *key, struct error *err);

/* On a node: have programs find the tree at `place`. With `lends_libraries`, also its lib/. */
void software_enter(const char *place, bool lends_libraries, struct strv *environment);

#endif
