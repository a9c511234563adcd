/* Taking turns to edit a file that is replaced, and so cannot be locked itself. */
#ifndef PROXY_FOLDER_LOCK_H
#define PROXY_FOLDER_LOCK_H

#include "common/util/error.h"

/* Wait up to ten seconds for the folder's lock, which is a file in it. That works between hosts,
 * and where the file system has no locks. Signals are held back until folder_unlock(), so that none
 * leaves the file behind. Returns nullptr with `err` set on failure. */
struct folder_lock *folder_lock(const char *folder, struct error *err);

/* Accepts nullptr. */
void folder_unlock(struct folder_lock *lock);

#endif
