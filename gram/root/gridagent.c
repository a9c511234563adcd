/* gridagent: the daemon that takes a site's part of each job. */
#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/process.h"
#include "gram/root/listener.h"
#include "gram/session_protocol.h"
#include "protocol/event.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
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

static int refuse_argument(const char *argument)
{
    log_line("'%s' is unknown, or lacks its value; see gridagent --help", argument);
    return EXIT_GRIDRUN;
}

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

int main(int argc, char **argv)
{
    static const struct option known[] = {
        {"config", required_argument, NULL, 'c'},
        {"check", no_argument, NULL, 'k'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {"session", no_argument, NULL, 's'},
        {"tidy", no_argument, NULL, 'y'},
        {"throwaway", no_argument, NULL, 't'},
        {"stdio", no_argument, NULL, 'i'},
        {0},
    };
    struct listener_options options = {0};
    bool stdio = false;
    struct error err;

    process_fill_standard_fds();
    opterr = 0;
    for (int option; (option = getopt_long_only(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'h' || option == 'V')
            return fputs(option == 'h' ? usage : "gridagent " PACKAGE_VERSION "\n", stdout) < 0;
        /* A listener that was started before an upgrade runs us for these. */
        if (option == 's' || option == 'y')
            return become_session_program(argv);
        if (option == 'c')
            options.config_path = optarg;
        else if (option == 'k')
            options.check_only = true;
        else if (option == 'i')
            stdio = true;
        else if (option == 't')
            options.throwaway = true;
        else
            return refuse_argument(argv[optind - 1]);
    }
    if (optind != argc)
        return refuse_argument(argv[optind]);
    if (stdio)
        return become_session_program(
            (char *[]){argv[0], "--stdio", (char *)options.config_path, NULL});
    if (!options.config_path)
        options.config_path = AGENT_DEFAULT_CONFIG;
    if (listener_run(&options, &err) < 0) {
        log_line("%s", err.text);
        return EXIT_GRIDRUN;
    }
    return 0;
}
