/* Taking turns to edit a file that is replaced, and so cannot be locked itself. */
#ifndef PROXY_FOLDER_LOCK_H
#define PROXY_FOLDER_LOCK_H

#include "common/error.h"

/* Wait up to ten seconds for the folder's lock. Returns a descriptor, whose closing releases the
 * lock, or -1 with `err` set. */
int folder_lock(const char *folder, struct error *err);

#endif
