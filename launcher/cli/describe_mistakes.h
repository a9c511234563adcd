/* Telling users what they probably meant by a name that leads nowhere. */
#ifndef LAUNCHER_CLI_DESCRIBE_MISTAKES_H
#define LAUNCHER_CLI_DESCRIBE_MISTAKES_H

#include "common/util/error.h"

#include <stdbool.h>

/* `err` says that `path` cannot be read. Add the name beside it that is most like it, or else
 * `otherwise`. Returns -1. */
int describe_advise_on_path(const char *path, const char *otherwise, struct error *err);

/* For a program that this machine does not have: fails if it looks meant as something else, such as
 * a count or a variable; or, if it `stands_alone` on the command line, as a job file. */
int describe_doubt_program(const char *program, bool stands_alone, struct error *err);

#endif
