/* What a job's record says of a file that a site's output is appended to. It is written before each
 * append, so the file's size tells how far that got, whatever ended it. */
#ifndef LAUNCHER_OUTPUT_APPEND_MARK_H
#define LAUNCHER_OUTPUT_APPEND_MARK_H

#include "launcher/record/job_record.h"

#include <stdint.h>

/* Once the file is `file_size` long, it holds the site's output before the offset `done`, but for
 * unfinished lines, which start at `from` or later; and `ahead` more bytes of its own. */
struct append_place {
    uint64_t from, done, ahead, file_size;
};

/* The last two are minutes old, for a loss of power and for errors that a file system reports late.
 */
enum { MARK_AFTER_APPEND, MARK_BEFORE_APPEND, MARK_OLDER, MARK_OLDEST, MARK_PLACES };

struct append_mark {
    struct append_place places[MARK_PLACES];
    uint64_t size;  /* of the last append */
    char start[24]; /* its first bytes */
};

/* For a file of this size that has had no output. */
struct append_mark append_mark_begin(uint64_t file_size);

/* These bytes are about to be appended, and lead to `after`. */
void append_mark_advance(struct append_mark *mark, struct append_place after, const char *start,
                         size_t size);

/* Call about once a minute. */
void append_mark_age(struct append_mark *mark);

/* Go back to the latest place, from `first` on, that the file at `path` has reached. Half an append
 * is taken back, or another site's line could land within its line. */
void append_mark_recover(struct append_mark *mark, const char *path, int first);

/* The mark of the site's file number `index`, from a record of format 1. False if there is none. */
bool append_mark_read_old(const struct job_record *record, unsigned site, size_t index,
                          struct append_mark *mark);

#endif
