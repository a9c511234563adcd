#include "proxy/tools/gridadmin.h"

#include "gram/admin/commands.h"

#include <sys/stat.h>

static const struct subcommand *const commands[] = {
    &ca_command,    &user_command,   &site_command,  &sign_command, &revoke_command,
    &crl_command,   &map_command,    &unmap_command, &jobs_command, &cancel_command,
    &drain_command, &resume_command, nullptr,
};

int main(int argc, char **argv)
{
    static const struct cli_program gridadmin = {
        .name = "gridadmin",
        .summary = "Set up and run a certificate authority (CA) and its sites.",
        .dashes = "--",
        .commands = commands,
    };

    /* The agent reads a site's folders under another account. Keys have modes of their own. */
    umask(022);
    return program_run(&gridadmin, argc, argv);
}
