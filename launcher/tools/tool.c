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

int tool_next_option(int argc, char **argv, const struct option *known, const char *usage)
{
    process_fill_standard_fds();
    terminal_find();
    int option = getopt_long_only(argc, argv, ":", known, NULL);

    if (option == 'h')
        exit(fputs(usage, stdout) < 0);
    if (option == 'V')
        exit(printf("%s %s\n", program_invocation_short_name, PACKAGE_VERSION) < 0);
    if (option == '?' || option == ':')
        tool_refuse(option == '?' ? "there is no option %s" : "%s needs a value", argv[optind - 1]);
    return option;
}

int tool_fail(const struct error *err)
{
    log_line("%s", err->text);
    return EXIT_GRIDRUN;
}
