/* Job files. Each `argument` is a path, "-" for stdin, or RSL text. */
#ifndef LAUNCHER_CLI_DESCRIBE_FILE_H
#define LAUNCHER_CLI_DESCRIBE_FILE_H

#include "rsl/job.h"

/* Whether a word of the command line is a job file rather than a program. */
bool describe_is_job_file(const char *argument);

/* Whether the file, whatever its name, begins as a job file does. */
bool describe_holds_job(const char *path);

/* Read RSL, xRSL or XML, as request_read() does. Returns a job to destroy, or nullptr with `err`
 * set.
 */
struct job *describe_read_file(const char *argument, struct error *err);

/* Print the job file's syntax tree as JSON on stdout. Returns 0, or -1 with `err` set. */
int describe_print_tree(const char *argument, struct error *err);

#endif
