/* Writes the ranks' output in whole lines, and gridrun's own words between them. It blocks. */
#ifndef LAUNCHER_PRINTER_H
#define LAUNCHER_PRINTER_H

#include "gass/output.h"
#include "launcher/options.h"

/* An unfinished line is held back, so that no other rank's output lands inside it, until it is this
 * long or all such lines together are eight times that. */
enum { PRINTER_LINE_MAX = 4 << 20 };

/* Opens the output files, if any are named. Returns NULL with `err` set on failure. */
struct printer *printer_create(const struct options *options, long rank_count, struct error *err);

/* An output record. Nothing need be written before printer_flush(). */
void printer_take(struct printer *printer, enum output_record kind, uint32_t rank, const char *data,
                  size_t size);
void printer_flush(struct printer *printer);

/* The output has paused. On a terminal, show the latest unfinished line: it may be a prompt. */
void printer_show_prompt(struct printer *printer);

/* Write unfinished lines too, and take any progress off the terminal. */
void printer_finish(struct printer *printer);

void printer_say(struct printer *printer, const char *message);

/* Shown only on a terminal, in place of the last, until anything else is written. */
void printer_show_progress(struct printer *printer, const char *text);

/* Why a write failed, or 0. After a failure, output is dropped. */
int printer_errno(const struct printer *printer);

void printer_destroy(struct printer *printer);

#endif
