/* The file that holds a site's output. Any number of readers follow it, each from its own offset,
 * so live output, resuming and reading after the end are one thing. */
#ifndef GASS_OUTPUT_SPOOL_H
#define GASS_OUTPUT_SPOOL_H

#include "common/io/channel.h"
#include "common/util/error.h"

enum {
    /* Writers pause this far ahead of a reader, or without one, this far ahead of what was read. */
    SPOOL_LEAD = 4 << 20,
    SPOOL_LIMIT = 1 << 30,
};

/* Open or create the file. `room` is called when spool_has_room() may have become true.
 * Returns NULL with `err` set on failure. */
struct spool *spool_open(const char *path, task_function *room, void *context, struct error *err);

/* Drops its readers. Accepts NULL. */
void spool_destroy(struct spool *spool);

bool spool_has_room(const struct spool *spool);

/* Whether writers wait for readers, as they do at first. */
void spool_pace_writers(struct spool *spool, bool paced);

/* Move `size` bytes from `source` to the end: all of them, or with -1 and `err` set, none. */
int spool_append(struct spool *spool, struct evbuffer *source, size_t size, struct error *err);

/* Nothing more will be appended. */
void spool_end(struct spool *spool);

uint64_t spool_size(const struct spool *spool);

/* Answer a request for the output from its "offset" on, to the end. What is more than SPOOL_LIMIT
 * behind what was read is gone, and is refused. With "observe", the reader changes nothing: writers
 * do not wait for it, and what it gets does not count as read. */
void spool_serve(struct spool *spool, struct channel *request);

/* For the other end of such a request. Both failures set `err`. With SPOOL_GONE the offset is not
 * in the spool, and `*start` is that of its first record, or 0 if the site does not say. */
enum spool_answer { SPOOL_AWAITED, SPOOL_FLOWING, SPOOL_GONE, SPOOL_FAILED };
enum spool_answer spool_check_answer(struct channel *request, uint64_t *start, struct error *err);

bool spool_has_readers(const struct spool *spool);

/* Let go of every reader but observers, as when a new connection replaces theirs. */
void spool_drop_readers(struct spool *spool);

#endif
