/* gridrun --again. */
#ifndef LAUNCHER_RECORD_REPEAT_JOB_H
#define LAUNCHER_RECORD_REPEAT_JOB_H

#include "common/util/error.h"
#include "common/util/strv.h"

/* Append to `words` the command line to run, with argv[0]. That is `argv` itself unless it has
 * --again, which also moves this process to the folder that the earlier job was submitted from.
 * Returns 0, or -1 with `err` set. */
int repeat_job_expand(char **argv, struct strv *words, struct error *err);

#endif
