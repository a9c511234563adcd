/* Keeping the job's record in step with the run. Without a record, these do nothing. */
#ifndef LAUNCHER_COORDINATOR_STATUS_H
#define LAUNCHER_COORDINATOR_STATUS_H

#include "launcher/coordinator/attempt.h"

/* Make the record of a new job. One that stays in the foreground can do without. */
int status_begin(struct attempt *attempt, struct error *err);

/* Read what an earlier coordinator left in the run's record. */
void status_resume(struct attempt *attempt);

/* For a run that is completing: how the job ended. The message is the run's. */
struct failure status_recall_ending(const struct run *run);

/* Write the report so far or, given how the job ended, the last one. If that fails, the record is
 * among what is missing. */
void status_publish(struct attempt *attempt, const struct failure *ending);

/* Leave the earlier status as it is, but for saying why we got no further. */
void status_publish_trouble(struct run *run, const char *trouble);

/* An array of what the sites have to tell the user at the end. */
json_t *status_list_notes(const struct attempt *attempt);

/* An array of messages on what is missing or lost, with the next step. */
json_t *status_list_missing(const struct attempt *attempt, bool has_ended);

/* Call once a second. */
void status_tick(struct run *run);

void status_end(struct run *run);

#endif
