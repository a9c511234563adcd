#include "proxy/tools/gridproxy.h"

#include <stddef.h>

static const struct subcommand *const commands[] = {
    &init_command, &info_command, &destroy_command, &renew_command, nullptr,
};

int main(int argc, char **argv)
{
    static const struct cli_program gridproxy = {
        .name = "gridproxy",
        .summary = "Manage the short-lived proxy credential that jobs are submitted with.",
        .dashes = "-",
        .commands = commands,
    };

    return program_run(&gridproxy, argc, argv);
}
