/* The job that a command line describes. Both functions use up `command`, and set its
 * options.local if no sites were given. */
#ifndef LAUNCHER_CLI_DESCRIBE_H
#define LAUNCHER_CLI_DESCRIBE_H

#include "launcher/cli/options_command.h"

/* Returns a job to run and destroy, in which every sub-job has a contact; or nullptr with `err`
 * set.
 */
struct job *describe_job(struct command *command, struct error *err);

/* Print the job as RSL on stdout. Returns 0, or -1 with `err` set. */
int describe_print_rsl(struct command *command, struct error *err);

#endif
