/* A program's own messages, on stderr. */
#ifndef COMMON_UTIL_LOG_H
#define COMMON_UTIL_LOG_H

#include "common/util/error.h"

/* Write "PROGRAM: text" as one line, in one write. Control characters in the text are shown as
 * \xHH, so nothing that a user or a peer wrote can forge a line or drive a terminal. */
void log_line(const char *format, ...) PRINTF_LIKE(1);

/* The same for an error of several lines, such as one that quotes a line of a file: its newlines
 * and tabs are kept. Only for text made from the caller's own input. */
void log_error(const struct error *err);

/* From now on, start each line with the time, as a daemon's log does. */
void log_with_times(void);

#endif
