#include "launcher/tools/tool.h"

#include "common/util/log.h"
#include "common/util/process.h"
#include "common/util/terminal.h"
#include "protocol/event.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void tool_refuse(const char *format, ...)
{
    struct error why;

    error_format_rest(&why, format);
    log_line("%s; see %s --help", why.text, program_invocation_short_name);
    exit(EXIT_GRIDRUN);
}

const struct invocation *tool_begin(char **argv, const struct option_spec *known, const char *usage)
{
    static struct invocation call;
    struct error err;

    process_fill_standard_fds();
    terminal_find();
    switch (option_table_read(known, argv + 1, &call, &err)) {
    case OPTIONS_WANT_HELP:
        exit(fputs(usage, stdout) < 0);
    case OPTIONS_WANT_VERSION:
        exit(printf("%s %s\n", program_invocation_short_name, PACKAGE_VERSION) < 0);
    case OPTIONS_REFUSED:
        tool_refuse("%s", err.text);
    default:
        return &call;
    }
}

int tool_fail(const struct error *err)
{
    log_line("%s", err->text);
    return EXIT_GRIDRUN;
}
