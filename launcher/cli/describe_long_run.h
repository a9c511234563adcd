/* --signal, --grace, --checkpoint and --retries, from the command line into the job. */
#ifndef LAUNCHER_CLI_DESCRIBE_LONG_RUN_H
#define LAUNCHER_CLI_DESCRIBE_LONG_RUN_H

#include "launcher/cli/options_command.h"

/* Lay the options over what a job file says, and refuse what cannot work together. The sub-jobs
 * must be complete. Returns 0, or -1 with `err` set. */
int describe_long_run(const struct command *command, struct job *job, struct error *err);

#endif
