/* gridagent: the daemon that takes a site's part of each job. */
#include "common/util/default_config.h"
#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/option_table.h"
#include "common/util/process.h"
#include "gram/root/listener.h"
#include "gram/session_protocol.h"
#include "protocol/event.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: gridagent [--config FILE] [--check]\n"
    "       gridagent [--config FILE] --stdio\n"
    "Serve gridrun jobs at this site, in the foreground, logging to stderr.\n"
    "\n"
    "  --config FILE  the site's settings (default: " AGENT_DEFAULT_CONFIG ")\n"
    "  --check        test the settings and exit\n"
    "  --stdio        serve one gridrun on stdin and stdout, as it asks through ssh\n"
    "  --help         print this and exit\n"
    "  --version      print the version and exit\n"
    "\n"
    "SIGHUP reads the settings again. SIGTERM stops the agent and leaves its jobs running.\n";

static int become_session_program(char *const *arguments)
{
    struct error err;
    char *program = path_of_component(SESSION_PROGRAM, &err);

    if (program && execv(program, arguments) < 0)
        error_format(&err, "cannot run %s: %m; install gridrun again", program);
    log_line("%s", err.text);
    free(program);
    return EXIT_GRIDRUN;
}

static int serve(const struct invocation *call, char *name)
{
    const char *config = option_value(call, "config");
    const struct listener_options options = {.config_path = config ? config : AGENT_DEFAULT_CONFIG,
                                             .check_only = option_value(call, "check"),
                                             .throwaway = option_value(call, "throwaway")};
    struct error err;

    if (option_value(call, "stdio"))
        return become_session_program((char *[]){name, "--stdio", (char *)config, nullptr});
    if (listener_run(&options, &err) == 0)
        return 0;
    log_line("%s", err.text);
    return EXIT_GRIDRUN;
}

int main(int argc, char **argv)
{
    static const struct option_spec known[] = {{.name = "config", .value = "FILE"},
                                               {.name = "check"},
                                               {.name = "stdio"},
                                               {.name = "throwaway"},
                                               {}};
    static struct invocation call;
    struct error err;

    process_fill_standard_fds();
    /* A listener of an older version, still running after an upgrade, runs gridagent with these
     * options, and not gridrun-session. */
    if (argc > 1 && (strcmp(argv[1], "--session") == 0 || strcmp(argv[1], "--tidy") == 0))
        return become_session_program(argv);
    enum option_result result = option_table_read(known, argv + 1, &call, &err);
    if (result == OPTIONS_WANT_HELP || result == OPTIONS_WANT_VERSION)
        return fputs(result == OPTIONS_WANT_HELP ? usage : "gridagent " PACKAGE_VERSION "\n",
                     stdout)
               < 0;
    if (result == OPTIONS_READ && !call.operand_count)
        return serve(&call, argv[0]);
    if (result == OPTIONS_READ)
        error_format(&err, "\"%s\" is no option", call.operands[0]);
    log_line("%s; see gridagent --help", err.text);
    return EXIT_GRIDRUN;
}
