/* Keeping the job's record in step with the run. Without a record, these do nothing. */
#ifndef LAUNCHER_STATUS_H
#define LAUNCHER_STATUS_H

#include "launcher/run.h"

/* Make the record of a new job. One that stays in the foreground can do without. */
int status_begin(struct run *run, struct error *err);

/* Take up the run's record, which an earlier coordinator left. */
int status_resume(struct run *run, struct error *err);

/* Write the report so far or, given how the job ended, the last one. */
void status_publish(struct run *run, const struct failure *ending);

void status_end(struct run *run);

#endif
