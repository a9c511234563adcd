#include "launcher/check/check_command.h"

#include "common/util/memory.h"
#include "common/util/option_table.h"
#include "launcher/cli/describe_file.h"
#include "launcher/cli/options_command.h"

#include <stdio.h>
#include <string.h>

const char *const tester_names[] = {"auto", "blacs", "traffic", "none", "program"};

static const char usage[] =
    "Usage: gridcheck [options] [JOB-FILE]\n"
    "       gridcheck [options] -- program [args]\n"
    "Test sites layer by layer, and name the layer at fault.\n\n"
    "Sites are given as to gridrun: -hosts, -machinefile, --local, -n, --setup, --queue and the\n"
    "rest. A JOB-FILE gives only its sites; its programs are not run.\n\n"
    "  --tester NAME           what to run over each route, if no program is given:\n"
    "                          auto, blacs, traffic or none\n"
    "  --timeout TIME          for each run (1m; 5m and more for a tester)\n"
    "  --connect-timeout TIME  to reach a site (10s)\n"
    "  --start-timeout TIME    for a site to get ready (2m)\n"
    "  --queue-timeout TIME    for a site's queue (10m)\n"
    "  --json                  print the results as JSON\n"
    "  -q, -v                  no progress; progress even if stderr is no terminal\n"
    "  --help, --version\n\n"
    "The exit status is 0 if every check passed, and 1 if not. See gridcheck(1).\n";

/* The user's options come after these, and so override them. */
static char *const defaults[] = {
    "gridcheck", "--start-timeout=2m", "--queue-timeout=10m", "--lease=30s", nullptr,
};

/* Stands in for the program, so that gridrun's reader can describe the sites. */
static const char placeholder[] = "true";

static int read_tester(const char *name, struct check_command *command, struct error *err)
{
    for (command->tester = 0; command->tester < TESTER_USE_PROGRAM; command->tester++)
        if (strcasecmp(name, tester_names[command->tester]) == 0)
            return 0;
    return error_set(err,
                     "--tester: write auto, blacs, traffic or none, or put a program after --");
}

/* Whether this option is one that gridcheck would have to ignore or override. */
static bool is_out_of_place(const struct command *given)
{
    const struct options *run = &given->options;

    return given->action != ACTION_RUN || given->dry_run || given->name || given->shared.sync.path
           || given->current.subjob.output_count || run->detach || run->label_output
           || run->stdin_rank || run->output_path || run->error_path || run->report_path
           || run->explain || run->draw || run->route_tcp || run->native_collectives;
}

/* Copy one of gridrun's options to `command->arguments`, using gridrun's reader to find its values.
 * Returns as check_command_parse() does. */
static int pass_option_on(char ***next, struct check_command *command, struct error *err)
{
    struct command given = {};
    char **first = *next;
    int result = options_read_one(&given, next, err) < 0 ? -1 : 1;

    if (result > 0 && given.action == ACTION_HELP)
        result = fputs(usage, stdout) < 0 ? error_set(err, "cannot write to stdout: %m") : 0;
    else if (result > 0 && given.action == ACTION_VERSION)
        result = puts("gridcheck " PACKAGE_VERSION) < 0 ? error_set(err, "cannot write: %m") : 0;
    else if (result > 0 && is_out_of_place(&given))
        result = error_set(err, "%.100s is for gridrun alone; remove it", *first);
    for (; first < *next; first++)
        strv_add(&command->arguments, *first);
    options_clear_command(&given);
    return result;
}

static int read_option(char ***next, struct check_command *command, struct error *err)
{
    static const struct option_spec own[] = {
        {.name = "json"}, {.name = "tester", .value = "NAME"}, {}};
    struct invocation call = {};
    int result = option_table_read_one(own, next, &call, err);

    if (result == 0)
        result = pass_option_on(next, command, err);
    else if (option_value(&call, "json"))
        command->json = true;
    else if (result > 0 && read_tester(option_value(&call, "tester"), command, err) < 0)
        result = -1;
    invocation_clear(&call);
    return result;
}

static int read_program(char **words, struct check_command *command, struct error *err)
{
    if (!words[1])
        return error_set(err, "a program must follow --; name one, or remove the --");
    if (command->tester != TESTER_AUTO)
        return error_set(err, "the program after -- is the tester; remove it, or --tester");
    command->tester = TESTER_USE_PROGRAM;
    strv_add_all(&command->arguments, words);
    return 1;
}

/* Turn the words into a command line for gridrun. */
static int translate(char **next, struct check_command *command, struct error *err)
{
    bool has_job_file = false, has_segments = false;
    int result = 1;

    strv_add_all(&command->arguments, defaults);
    while (*next && result > 0) {
        if (strcmp(*next, "--") == 0 && has_segments)
            return error_set(err,
                             "with a program, each segment needs one; put one before the \":\"");
        if (strcmp(*next, "--") == 0)
            return read_program(next, command, err);
        if (**next == '-' && (*next)[1]) {
            has_job_file |= strncmp(*next + strspn(*next, "-"), "globus", strlen("globus")) == 0;
            result = read_option(&next, command, err);
            continue;
        }
        if (strcmp(*next, ":") == 0) {
            has_segments = true;
            strv_add(&command->arguments, placeholder);
        } else if (describe_is_job_file(*next)) {
            has_job_file = true;
        } else {
            return error_set(err,
                             "\"%.100s\" is no option; put sites after -hosts, and a program "
                             "after --",
                             *next);
        }
        strv_add(&command->arguments, *next++);
    }
    if (!has_job_file)
        strv_add(&command->arguments, placeholder);
    return result;
}

int check_command_parse(char **argv, struct check_command *command, struct error *err)
{
    const struct options *options = &command->options;

    *command = (struct check_command){};
    int result = translate(argv + (*argv != nullptr), command, err);
    if (result > 0)
        result = options_parse((int)command->arguments.count, command->arguments.items,
                               &command->options, &command->job, err);
    if (result > 0
        && (!options->connect_timeout || !options->start_timeout || !options->queue_timeout))
        return error_set(err, "every step has a time limit; give one that is more than 0");
    return result;
}

void check_command_clear(struct check_command *command)
{
    job_destroy(command->job);
    strv_clear(&command->arguments);
}
