/* Configuration files: [section] headings, `key = value` lines, and comments that take a whole
 * line (; or #) or follow a space (; only). Indentation means nothing. */
#ifndef COMMON_UTIL_INI_FILE_H
#define COMMON_UTIL_INI_FILE_H

#include "common/util/error.h"

/* In bytes. Anything longer is refused, never cut. */
enum { INI_FILE_MAX_LINE = 256 * 1024, INI_FILE_MAX_SECTION = 49 };

/* Called for each setting, in order, with trimmed strings that last for the call and keep their
 * letter case. `section` is "" before the first heading. Returns 0, or -1 with `err` set. */
typedef int ini_file_handler(void *context, const char *section, const char *key, const char *value,
                             struct error *err);

/* Parse `text`, as from file_read_text(); `path` is for messages. Returns 0, or -1 at the first
 * bad line or failure of the handler, with "PATH:LINE: " in front of the error. */
int ini_file_parse(const char *path, const char *text, ini_file_handler *handler, void *context,
                   struct error *err);

/* `value` without any quotes around it or "# comment" after it, which users bring from other file
 * formats. To free. */
char *ini_file_bare_value(const char *value);

#endif
