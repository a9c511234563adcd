/* Turns an archive (gass/transfer/archive.h), which anyone may have written, back into files.
 *
 * They are written under a hidden name beside their target, and then take its place. Nothing is
 * ever written outside the target, no link is followed, and none that leads out is made. */
#ifndef GASS_TRANSFER_UNPACKER_H
#define GASS_TRANSFER_UNPACKER_H

#include "gass/transfer/commit.h"

#include <sys/types.h>

struct destination {
    const char *path;      /* folders on the way are made; a folder that is there is added to */
    time_t stamp;          /* the files' modification time; 0 for the present */
    bool stamps_unchanged; /* only what is marked as ARCHIVE_UNCHANGED gets `stamp` */
    struct claims
        *claims; /* see gass/transfer/commit.h; may be nullptr, and must outlive the unpacker */
    const char *sender; /* with `claims`: who sends it, fit for a file's name */
    /* Unless nullptr, a key that no other transfer under way has. What an earlier transfer with the
     * same key left under its hidden name is removed. */
    const char *key;
    json_t *filter; /* unless nullptr, what it leaves out is refused (gass/transfer/filter.h) */
};

struct unpacker *unpacker_create(const struct destination *destination);

/* Returns how many bytes it took, which is fewer than `size` if the time slice ended; or -1 with
 * `err` set. */
ssize_t unpacker_feed(struct unpacker *unpacker, const void *data, size_t size, struct error *err);

/* Whether it has had the archive's last entry. */
bool unpacker_has_all(const struct unpacker *unpacker);

/* Put the files in place, as commit_step() does. */
enum commit_result unpacker_commit(struct unpacker *unpacker, struct error *err);

/* Removes whatever has not been committed. Accepts nullptr. */
void unpacker_destroy(struct unpacker *unpacker);

#endif
