/* Writes the ranks' output in whole lines, and gridrun's own words between them. It blocks. */
#ifndef LAUNCHER_OUTPUT_PRINTER_H
#define LAUNCHER_OUTPUT_PRINTER_H

#include "gass/output/output_record.h"
#include "launcher/cli/options.h"

#include <event2/buffer.h>
#include <stdint.h>

/* An unfinished line is held back, so that no other rank's output lands inside it, until it is this
 * long or all such lines together are eight times that. */
enum { PRINTER_LINE_MAX = 4 << 20 };

/* Opens the output files, if any are named. Returns NULL with `err` set on failure. */
struct printer *printer_create(const struct options *options, long rank_count, struct error *err);

/* One that adds both streams to `text`, which must outlive it. */
struct printer *printer_create_in_memory(const struct options *options, long rank_count,
                                         struct evbuffer *text);

/* The offset of the record that comes next; the lowest of any record that is still partly held
 * back, or UINT64_MAX. */
void printer_set_offset(struct printer *printer, uint64_t offset);
uint64_t printer_first_held(const struct printer *printer);

/* For a printer in memory, whose text may be followed by another's: end any labelled line that was
 * begun. With `all`, add the unfinished lines first. */
void printer_close_lines(struct printer *printer, bool all);

/* An output record. Nothing need be written before printer_flush(). */
void printer_take(struct printer *printer, enum output_record kind, uint32_t rank, const char *data,
                  size_t size);
void printer_flush(struct printer *printer);

/* Text that a printer has made already, to write as it is. */
void printer_copy(struct printer *printer, enum output_record kind, const char *text, size_t size);

/* The output has paused. On a terminal, show the latest unfinished line: it may be a prompt. */
void printer_show_prompt(struct printer *printer);

/* Write unfinished lines too, and take any progress off the terminal. */
void printer_finish(struct printer *printer);

void printer_say(struct printer *printer, const char *message);

/* Shown only on a terminal, in place of the last, until anything else is written. */
void printer_show_progress(struct printer *printer, const char *text);

/* Why some output has not been written, or 0. Up to PRINTER_BACKLOG_MAX bytes of each stream wait,
 * and each flush tries them again. Past that, the rest of the stream is dropped. */
enum { PRINTER_BACKLOG_MAX = 32 << 20 };
int printer_errno(const struct printer *printer);

/* Accepts NULL. */
void printer_destroy(struct printer *printer);

#endif
