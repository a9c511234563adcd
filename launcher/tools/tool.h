/* What the commands that look after submitted jobs share. */
#ifndef LAUNCHER_TOOLS_TOOL_H
#define LAUNCHER_TOOLS_TOOL_H

#include "common/util/error.h"
#include "common/util/option_table.h"

/* Begin a command, and read its command line, which lasts as long as the process. Exits on --help,
 * --version and anything unknown. */
const struct invocation *tool_begin(char **argv, const struct option_spec *known,
                                    const char *usage);

/* Say what is wrong with the command line, and exit. */
[[noreturn]] void tool_refuse(const char *format, ...) PRINTF_LIKE(1);

/* Say what went wrong. Returns gridrun's own exit status for that. */
int tool_fail(const struct error *err);

#endif
