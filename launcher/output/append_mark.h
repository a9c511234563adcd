/* A mark says how much of a site's output a file holds. It is saved in the job's record before each
 * append, so after a crash the file's size shows how far that append got. */
#ifndef LAUNCHER_OUTPUT_APPEND_MARK_H
#define LAUNCHER_OUTPUT_APPEND_MARK_H

#include "launcher/record/job_record.h"

#include <stdint.h>

/* When the file is `file_size` long, it holds the site's output before the offset `done`, except
 * for unfinished lines, which start at offset `from` or later. It also holds the next `ahead` bytes
 * that are meant for it, which must not be written again. */
struct append_place {
    uint64_t from, done, ahead, file_size;
};

/* The last two places are minutes old: fallbacks after a power loss or a late write error. */
enum { MARK_AFTER_APPEND, MARK_BEFORE_APPEND, MARK_OLDER, MARK_OLDEST, MARK_PLACES };

struct append_mark {
    struct append_place places[MARK_PLACES];
    uint64_t size;  /* of the last append */
    char start[24]; /* its first bytes */
};

/* The mark for a file of this size that has had no output yet. */
struct append_mark append_mark_begin(uint64_t file_size);

/* Note that `size` bytes at `start` are about to be appended, which brings the file to `after`. */
void append_mark_advance(struct append_mark *mark, struct append_place after, const char *start,
                         size_t size);

/* Call about once a minute. */
void append_mark_age(struct append_mark *mark);

/* Rewind the mark to the latest place, from index `first` on, that the file at `path` has reached.
 * A partial append is truncated away, or another site's output could land in the middle of a
 * line. */
void append_mark_recover(struct append_mark *mark, const char *path, int first);

/* Read the mark of the site's file `index` from a record of format 1. False if there is none. */
bool append_mark_read_old(const struct job_record *record, unsigned site, size_t index,
                          struct append_mark *mark);

#endif
