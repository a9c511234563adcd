/* Keeping the job's record in step with the run. Without a record, these do nothing. */
#ifndef LAUNCHER_COORDINATOR_STATUS_H
#define LAUNCHER_COORDINATOR_STATUS_H

#include "launcher/coordinator/attempt.h"

/* Make the record of a new job, which must succeed only with --detach; or move it on to a retry. */
int status_begin(struct attempt *attempt, struct error *err);

/* Open the journal of the run's attempt. Returns 0, or -1 with `err` set. */
int status_open_journal(struct run *run, struct error *err);

/* Read what an earlier coordinator left in the run's record. */
void status_resume(struct attempt *attempt);

/* How the job ended, for a run with `is_completing`. The strings belong to the run. */
struct failure status_recall_ending(const struct run *run);

/* Write the report and the status: so far, or final if `ending` is given. If that fails, the record
 * itself is listed as missing. */
void status_publish(struct attempt *attempt, const struct failure *ending);

/* Add to the earlier status why we got no further, and change nothing else in it. */
void status_publish_trouble(struct run *run, const char *trouble);

/* An array of what the sites have to tell the user at the end, perhaps of earlier attempts too. */
json_t *status_list_notes(const struct attempt *attempt, bool with_earlier);

/* An array of messages on what is missing or lost, with the next step. */
json_t *status_list_missing(const struct attempt *attempt, bool has_ended);

/* Call once a second. */
void status_tick(struct run *run);

void status_end(struct run *run);

#endif
