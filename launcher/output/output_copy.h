/* A detached job's copy of one site's output, in its record. It is a series of files, "output.N"
 * and then "output.N.OFFSET", each with the site's records from that offset on. Only the first file
 * and the last two are kept. Records that are stored elsewhere are left out. */
#ifndef LAUNCHER_OUTPUT_OUTPUT_COPY_H
#define LAUNCHER_OUTPUT_OUTPUT_COPY_H

#include "common/io/frame.h"
#include "launcher/record/job_record.h"

/* The size of each of the three files: the first value split among the sites, but at least _MIN. */
enum { OUTPUT_COPY_FILE_SIZE = 64 << 20, OUTPUT_COPY_FILE_SIZE_MIN = 4 << 20 };

/* `offset` is the record's position in the site's output. */
typedef void output_visitor(void *context, uint64_t offset, struct frame record, const char *body);

/* A position in the copy. Set `record`, `attempt` and `site`, and zero the rest. It holds nothing
 * open. */
struct output_cursor {
    const struct job_record *record;
    unsigned attempt, site;
    uint64_t file, position; /* the offset that names the file, and the place in it */
    uint64_t offset;         /* of the next record, in the site's output */
};

/* Visit the next whole records, a few MiB at most, or else move on to the next file. OUTPUT_DROPPED
 * means that the cursor skipped output which the copy lacks, and nothing was visited. */
enum output_step { OUTPUT_AT_END, OUTPUT_ADVANCED, OUTPUT_DROPPED };
enum output_step output_copy_read(struct output_cursor *cursor, output_visitor *visit,
                                  void *context);

/* Whether the copies of up to `site_count` sites hold text that gridattach has never printed. */
bool output_copy_is_unread(const struct job_record *record, size_t site_count);

/* Go on writing at `end`, a cursor that has been read to the end. */
struct output_copy *output_copy_create(struct output_cursor end, size_t site_count);

/* The offset of the next record that the copy needs. */
uint64_t output_copy_offset(const struct output_copy *copy);

/* Add the next record, with its header. */
void output_copy_add(struct output_copy *copy, const char *bytes, size_t size);

/* Skip the next record, of `size` bytes, which is stored elsewhere. */
void output_copy_omit(struct output_copy *copy, size_t size);

/* Write what was added. On failure, returns -1 with `err` set and rewinds output_copy_offset(). */
int output_copy_flush(struct output_copy *copy, struct error *err);

/* The same, and close the file, which is when a network file system reports a full disk. */
int output_copy_finish(struct output_copy *copy, struct error *err);

/* Jump to `offset`, since the output before it is gone. Flush first. */
void output_copy_skip(struct output_copy *copy, uint64_t offset);

/* Accepts nullptr. */
void output_copy_destroy(struct output_copy *copy);

#endif
