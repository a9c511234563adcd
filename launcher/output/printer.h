/* Writes the ranks' output in whole lines, and gridrun's own words between them. It blocks. */
#ifndef LAUNCHER_OUTPUT_PRINTER_H
#define LAUNCHER_OUTPUT_PRINTER_H

#include "gass/output/output_record.h"
#include "launcher/cli/options.h"

#include <event2/buffer.h>
#include <stdint.h>

/* An unfinished line is held back, so that no other rank's output lands inside it. It is written
 * anyway once it is this long, or once all held lines together are eight times this.
 *
 * Where someone may be watching, a progress bar or a prompt is written at once instead, and is
 * ended with a newline if another rank has something to say. Bars show on a terminal and in a pipe;
 * prompts on a terminal, and in a pipe if stdin is a terminal. A file always gets whole lines. */
enum { PRINTER_LINE_MAX = 4 << 20 };

/* Opens the output files, if any are named. Returns nullptr with `err` set on failure. */
struct printer *printer_create(const struct options *options, long rank_count, struct error *err);

/* Create a printer that appends both streams to `text`, which must outlive it. */
struct printer *printer_create_in_memory(const struct options *options, long rank_count,
                                         struct evbuffer *text);

/* Tell the printer the offset of the record that comes next. */
void printer_set_offset(struct printer *printer, uint64_t offset);

/* The lowest offset of any record that is still partly held back, or UINT64_MAX. */
uint64_t printer_first_held(const struct printer *printer);

/* End any labelled line that was begun, since another printer's text may follow. With `all`, add
 * the held lines first. Only for a printer in memory. */
void printer_close_lines(struct printer *printer, bool all);

/* Print an output record. It may stay buffered until printer_flush(). */
void printer_take(struct printer *printer, enum output_record kind, uint32_t rank, const char *data,
                  size_t size);
void printer_flush(struct printer *printer);

/* Write text as it is, since another printer has already formatted it. */
void printer_copy(struct printer *printer, enum output_record kind, const char *text, size_t size);

/* The output has paused. Show the latest unfinished line: it may be a prompt. */
void printer_show_prompt(struct printer *printer);

/* Write unfinished lines too, and take any progress off the terminal. */
void printer_finish(struct printer *printer);

void printer_say(struct printer *printer, const char *message);

/* Show a progress line, only on a terminal. It replaces the last, and other output erases it. */
void printer_show_progress(struct printer *printer, const char *text);

/* Up to this many unwritten bytes of each stream are kept, and each flush tries them again. Past
 * that, the rest of the stream is dropped. */
enum { PRINTER_BACKLOG_MAX = 32 << 20 };

/* The errno that keeps some output from being written, or 0. */
int printer_errno(const struct printer *printer);

/* Accepts nullptr. */
void printer_destroy(struct printer *printer);

#endif
