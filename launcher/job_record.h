/* A job's record on the submit host: a private folder, $XDG_STATE_HOME/gridrun/jobs/ID.
 *
 *   job.json     all that a new coordinator needs to take the job up; written once
 *   events       what coordinators have told the sites (protocol/journal.h)
 *   report.json  the report so far; status.json is that without its ranks, pairs and relays
 *   output.N     for a detached job, a copy of site N's output
 *   appended.N   how much of site N's output is in the job's own files (launcher/appends.h)
 *   fetched      the files that gridfetch has written, as it left them (gass/snapshot.h)
 *   cancel       made by gridcancel
 *   lock         held by the job's coordinator
 *
 * Files are replaced whole or appended to, so a kill at any instant leaves the record readable. */
#ifndef LAUNCHER_JOB_RECORD_H
#define LAUNCHER_JOB_RECORD_H

#include "common/error.h"
#include "common/words.h"

#include <jansson.h>
#include <stdbool.h>

enum { JOB_RECORD_VERSION = 1 };

#define JOB_RECORD_JOB "job.json"
#define JOB_RECORD_REPORT "report.json"
#define JOB_RECORD_STATUS "status.json"
#define JOB_RECORD_FETCHED "fetched"
#define JOB_RECORD_CANCEL "cancel"

struct job_record {
    char *id, *folder;
    int lock; /* -1 until it is needed */
};

/* A new record, claimed by the caller; an existing one. Both return NULL with `err` set on failure.
 */
struct job_record *job_record_create(const char *id, struct error *err);
struct job_record *job_record_open(const char *id, struct error *err);

/* Lets go of any claim that no child shares. Accepts NULL. */
void job_record_close(struct job_record *record);

/* Append the id of every record. */
void job_record_list(struct words *ids);

/* Become the job's coordinator, unless it has one. Until job_record_catch_up(), readers can tell
 * that the status may be stale. A forked child shares the claim. */
bool job_record_claim(struct job_record *record);
void job_record_catch_up(struct job_record *record);

/* Close our descriptor, leaving the claim to a child. */
void job_record_leave_claim(struct job_record *record);

bool job_record_is_catching_up(struct job_record *record);
bool job_record_is_claimed(struct job_record *record);

/* Reading returns NULL with `err` set on failure, also for a file of a later format. */
json_t *job_record_read(const struct job_record *record, const char *name, struct error *err);
int job_record_write(const struct job_record *record, const char *name, const json_t *json,
                     struct error *err);

/* Force the record to disk, so that it survives the loss of power. */
void job_record_sync(const struct job_record *record);

#endif
