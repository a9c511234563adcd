/* Suggestions for a path or a program that does not exist. */
#ifndef LAUNCHER_CLI_DESCRIBE_MISTAKES_H
#define LAUNCHER_CLI_DESCRIBE_MISTAKES_H

#include "common/util/error.h"

/* `err` says that `path` cannot be read. Append the most similar name in the same folder, or else
 * the advice `otherwise`. Returns -1. */
int describe_advise_on_path(const char *path, const char *otherwise, struct error *err);

/* Call for a program that this machine lacks. Returns -1 with `err` set if it looks like a count, a
 * variable or a quoted command, or like a job file when it `stands_alone`; otherwise 0. */
int describe_doubt_program(const char *program, bool stands_alone, struct error *err);

#endif
