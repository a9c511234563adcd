/* An RSL request as a job, and a job as RSL. */
#ifndef RSL_REQUEST_H
#define RSL_REQUEST_H

#include "rsl/job.h"
#include "rsl/source.h"

#include <stdio.h>

/* Read the job that `source` describes. `here` is the absolute folder that $(HERE) stands for, and
 * `xrsl` asks for xRSL's meaning of relative paths and of +. Sub-jobs may lack a contact, and their
 * directories are as written. Returns a job to destroy, or nullptr with `err` set. */
struct job *request_read(const struct source *source, const char *here, bool xrsl,
                         struct error *err);

/* Give directories their RSL defaults, once it is known whether the job's sites are `local`. */
void request_default_directories(struct job *job, bool local);

/* Write RSL from which request_read() and request_default_directories() rebuild the same job. */
void request_write(const struct job *job, bool local, FILE *out);

#endif
