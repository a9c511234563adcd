/* What the commands that look after submitted jobs share. */
#ifndef LAUNCHER_TOOLS_TOOL_H
#define LAUNCHER_TOOLS_TOOL_H

#include "common/util/error.h"

#include <getopt.h>

/* The last entries of a table of options. */
#define TOOL_OPTIONS                                                                               \
    {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'},                         \
    {                                                                                              \
        0                                                                                          \
    }

/* As getopt_long_only(), but it exits on --help, --version and anything unknown. */
int tool_next_option(int argc, char **argv, const struct option *known, const char *usage);

/* Say what is wrong with the command line, and exit. */
_Noreturn void tool_refuse(const char *format, ...) PRINTF_LIKE(1);

/* Say what went wrong. Returns gridrun's own exit status for that. */
int tool_fail(const struct error *err);

#endif
