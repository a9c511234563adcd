/* A job's record at the site: job.json in its folder, replaced whole at each change.
 *
 * It has "version", "id", "name", "subject", "ranks", "state", "exit_code", "reason", "error",
 * "submitted", "started" and "ended", and under a scheduler "waiting_for" and "scheduler_id", with
 * the meanings that they have in gridrun's report; and "collected" once a launcher has taken the
 * result. */
#ifndef GRAM_SPOOL_SITE_RECORD_H
#define GRAM_SPOOL_SITE_RECORD_H

#include "protocol/state.h"
#include "protocol/submission.h"

enum { RECORD_VERSION = 1 };

/* The names in a job's folder. */
#define RECORD_FILE "job.json"
#define RECORD_SUBMISSION_FILE "submission.json"
#define RECORD_OUTPUT_FILE "output"
#define RECORD_RESULTS_FILE "results.json"
#define RECORD_INPUTS_FILE "inputs" /* as they were staged: see gass/transfer/snapshot.h */
#define RECORD_LOCAL_RESULTS_FILE "local-results.json"
#define RECORD_EARLIER_FILE "earlier" /* a snapshot of the outputs' paths before the job */
#define RECORD_FILES_FOLDER "files"   /* inputs and outputs that have no other place on the head */
#define RECORD_API_SOCKET "api"
#define RECORD_RUN_FOLDER "run" /* what is needed only while the job runs */

json_t *record_create(const struct submission *submission, const char *subject);
void record_note_waiting(json_t *record, const char *reason, const char *scheduler_id);
void record_note_start(json_t *record);

/* `failure->message` is nullptr for a success. */
void record_note_end(json_t *record, const struct failure *failure);

bool record_has_ended(const json_t *record);

int record_write(const char *folder, const json_t *record, struct error *err);

/* Returns nullptr with `err` set if there is none, it is another subject's, or it is of a later
 * format. The first two give the same error, so that nobody learns of others' jobs. */
json_t *record_read(const char *folder, const char *subject, struct error *err);

#endif
