/* The file that holds a site's output. Any number of readers follow it, each from its own offset,
 * so live output, resuming and reading after the end are one thing. */
#ifndef GASS_OUTPUT_SPOOL_H
#define GASS_OUTPUT_SPOOL_H

#include "common/io/channel.h"
#include "common/util/error.h"

enum {
    /* Writers pause when they are SPOOL_LEAD ahead of a reader or, with no reader, SPOOL_LIMIT
     * ahead of what was read. */
    SPOOL_LEAD = 4 << 20,
    SPOOL_LIMIT = 1 << 30,
};

/* Open or create the file. `room` is called when spool_has_room() may have become true.
 * Returns nullptr with `err` set on failure. */
struct spool *spool_open(const char *path, task_function *room, void *context, struct error *err);

/* Drops its readers. Accepts nullptr. */
void spool_destroy(struct spool *spool);

bool spool_has_room(const struct spool *spool);

/* Set whether writers wait for readers. In a new spool they do. */
void spool_pace_writers(struct spool *spool, bool paced);

/* Move `size` bytes from `source` to the end of the spool. On failure none is appended, and it
 * returns -1 with `err` set. */
int spool_append(struct spool *spool, struct evbuffer *source, size_t size, struct error *err);

/* Nothing more will be appended. */
void spool_end(struct spool *spool);

uint64_t spool_size(const struct spool *spool);

/* Answer a request for the output from its "offset" on, to the end. What is more than SPOOL_LIMIT
 * behind what was read is gone, and is refused, with the "start" and "size" of what there is. With
 * "observe", the reader changes nothing: writers do not wait for it, and what it gets does not
 * count as read. */
void spool_serve(struct spool *spool, struct channel *request);

/* For the client of such a request. SPOOL_GONE and SPOOL_FAILED set `err`. With SPOOL_GONE the
 * offset is not in the spool, and `*start` is the offset of the first record that is, or 0 if the
 * site does not say. */
enum spool_answer { SPOOL_AWAITED, SPOOL_FLOWING, SPOOL_GONE, SPOOL_FAILED };
enum spool_answer spool_check_answer(struct channel *request, uint64_t *start, struct error *err);

bool spool_has_readers(const struct spool *spool);

/* Disconnect all readers except observers, as when a new connection replaces theirs. */
void spool_drop_readers(struct spool *spool);

#endif
