/* A detached job's copy of one site's output, in its record: the same records at the same offsets.
 */
#ifndef LAUNCHER_OUTPUT_FILE_H
#define LAUNCHER_OUTPUT_FILE_H

#include "common/frame.h"
#include "launcher/job_record.h"

typedef void output_visitor(void *context, struct frame record, const char *body);

/* Open or create it, to read and to append. Returns the descriptor, or -1 with `err` set. */
int output_file_open(const struct job_record *record, unsigned site, struct error *err);

/* Visit the whole records from `*offset` on, a few MiB of them at most, and advance `*offset`.
 * Returns whether there were any. */
bool output_file_read(int fd, uint64_t *offset, output_visitor *visit, void *context);

/* Visit the whole records at the start of `bytes`. Returns how many bytes they took. */
size_t output_visit_records(const char *bytes, size_t size, output_visitor *visit, void *context);

#endif
