/* An account's store of pieces (gass/cache/piece.h), as they were sent, each under its digest.
 *
 * Jobs get copies and never see the entries, and a reader verifies what it reads. So there are no
 * locks: any entry may be removed or damaged at any time, at the cost of sending it again. */
#ifndef GASS_CACHE_CACHE_H
#define GASS_CACHE_CACHE_H

#include "gass/cache/piece.h"

/* Its name in the account's part of the spool. */
#define CACHE_FOLDER "cache"

/* How the name of a file starts that waits in the folder to be adopted. It stays for a day. */
#define CACHE_ARRIVAL "arrival-"

/* Whether the cache has the piece, which then counts as just used. */
bool cache_has(const char *folder, const struct piece_name *name);

/* Where the entry is or would be. To free. */
char *cache_path(const char *folder, const struct piece_name *name);

/* Move the verified file at `path` into the cache. If that fails, the file is removed. */
void cache_adopt(const char *folder, const struct piece_name *name, const char *path);

/* Remove the entries that were used longest ago, until the rest take at most `limit` bytes. Returns
 * what all took before. */
uint64_t cache_trim(const char *folder, uint64_t limit);

/* The same, but to no more than a quarter of the room that the disk would have without the cache,
 * nor than what cache_give_way() has lately allowed. */
void cache_fit(const char *folder, uint64_t limit);

/* A write has failed for lack of room. Empty the cache, and keep it to half its size for a week:
 * a quota shows in no other way. Returns whether that freed anything. */
bool cache_give_way(const char *folder);

#endif
