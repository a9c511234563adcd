/* gridcheck's command line: a few options of its own among gridrun's. */
#ifndef LAUNCHER_CHECK_CHECK_COMMAND_H
#define LAUNCHER_CHECK_CHECK_COMMAND_H

#include "launcher/cli/options.h"

enum tester { TESTER_AUTO, TESTER_USE_BLACS, TESTER_USE_TRAFFIC, TESTER_NONE, TESTER_USE_PROGRAM };

/* For --tester and for the report, by enum tester. */
extern const char *const tester_names[];

struct check_command {
    struct options options; /* no time limit is 0, except `timeout` if it was not given */
    struct job *job;        /* its programs mean nothing unless `tester` is TESTER_USE_PROGRAM */
    enum tester tester;
    bool json;
    struct strv arguments; /* what `options` points into */
};

/* Returns 1 if there is something to check, 0 if --help or --version has been printed, or -1 with
 * `err` set. Clear `command` in every case. */
int check_command_parse(char **argv, struct check_command *command, struct error *err);

void check_command_clear(struct check_command *command);

#endif
