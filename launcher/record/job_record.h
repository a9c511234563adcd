/* A job's record on the submit host: a private folder, $XDG_STATE_HOME/gridrun/jobs/ID.
 *
 *   job.json     all that a new coordinator needs to recover the job; written once an attempt
 *   events       what coordinators have told the sites (protocol/journal.h)
 *   report.json  the report so far; status.json is that without its ranks, pairs and relays
 *   targets      the files that were where its outputs go, at submission (gass/transfer/snapshot.h)
 *   fetched      what gridfetch or an attempt has written, as it left it (gass/transfer/snapshot.h)
 *   checkpoints  the same for checkpoints, which gridfetch may not replace
 *   receipts     the copies that gridfetch has completed (launcher/record/receipts.h)
 *   read         there once gridattach has printed all of the ended job's output
 *   spare        of fixed size: the status, while a full disk keeps status.json from being replaced
 *   cancel       of fixed size: blank until gridcancel writes in it
 *   output.N*    for a detached job, a copy of site N's output (launcher/output/output_copy.h)
 *   marks.N      how much of site N's output is in the job's files (launcher/output/append_mark.h)
 *   attempt.N/   the events, output.N and marks.N of each attempt after the first
 *   owner.*      who the job's coordinator is (common/util/owner.h)
 *   catching-up  there while a new coordinator has yet to hear from the sites
 *
 * Files are replaced whole, appended to, or overwritten in one write, so a kill at any instant
 * leaves the record readable. Hosts that share the folder may all use it.
 *
 * Format 1 has appended.N for marks.N and a locked file, "lock", for owner.*. It has no spare, and
 * makes "cancel" only when asked. */
#ifndef LAUNCHER_RECORD_JOB_RECORD_H
#define LAUNCHER_RECORD_JOB_RECORD_H

#include "common/util/error.h"
#include "common/util/owner.h"
#include "common/util/schema.h"
#include "common/util/strv.h"

#include <jansson.h>

enum { JOB_RECORD_VERSION = 2 };

#define JOB_RECORD_JOB "job.json"
#define JOB_RECORD_REPORT "report.json"
#define JOB_RECORD_STATUS "status.json"
#define JOB_RECORD_TARGETS "targets"
#define JOB_RECORD_FETCHED "fetched"
#define JOB_RECORD_CHECKPOINTS "checkpoints"
#define JOB_RECORD_RECEIPTS "receipts"
#define JOB_RECORD_CANCEL "cancel"

struct job_record {
    char *id, *folder;
    struct owner *claim; /* nullptr unless this process has claimed the job */
    int spare;           /* the file "spare"; -1 unless we are the coordinator */
    bool spare_is_used;
    double checked_at; /* when the claim was last checked */
    double patience;   /* seconds that a coordinator may be silent; 0 until first needed */
};

/* Make a new record, claimed by the caller. Returns nullptr with `err` set on failure. */
struct job_record *job_record_create(const char *id, struct error *err);

/* Open an existing record. Returns nullptr with `err` set on failure. */
struct job_record *job_record_open(const char *id, struct error *err);

/* The folder with that attempt's events and output. To free. */
char *job_record_attempt_folder(const struct job_record *record, unsigned attempt);

/* Lets go of any claim. Accepts nullptr. */
void job_record_close(struct job_record *record);

/* Remove the record of a job that has ended, all at once. Returns 0, or -1 with `err` set, as when
 * it still has a coordinator. It must still be closed. */
int job_record_remove(struct job_record *record, struct error *err);

/* Note, or ask, whether the user has seen all of the job's output. Noting is best effort. */
void job_record_note_read(const struct job_record *record);
bool job_record_was_read(const struct job_record *record);

/* Append the id of every record. */
void job_record_list(struct strv *ids);

/* Claim the job, and mark its status as possibly stale. Returns 1; 0 if the job already has a
 * coordinator, on any host; or -1 with `err` set. */
int job_record_claim(struct job_record *record, struct error *err);

/* Remove that mark: the status is up to date. */
void job_record_catch_up(struct job_record *record);

/* Pass the claim to a child. Call in both processes, with what fork() returned. */
void job_record_pass_claim(struct job_record *record, pid_t forked);

/* Start the claim's heartbeat. The child calls this after closing its unwanted descriptors. */
void job_record_keep_claim(struct job_record *record);

/* Release the claim, if this process holds it. */
void job_record_leave_claim(struct job_record *record);

/* Whether another host found us silent for a lease, and gave the job a new coordinator. */
bool job_record_is_taken_over(struct job_record *record);

/* Who the job's coordinator is. The state is never OWNER_NEVER. */
struct owner_status job_record_find_coordinator(struct job_record *record);
bool job_record_is_catching_up(const struct job_record *record);

/* Read or write one JSON file of the record. Reading returns nullptr with `err` set on failure,
 * also for a file of a later format. */
json_t *job_record_read(const struct job_record *record, const char *name, struct error *err);
int job_record_write(const struct job_record *record, const char *name, const json_t *json,
                     struct error *err);

/* The same for the status. Reading takes it from "spare" if that is newer. */
json_t *job_record_read_status(const struct job_record *record, struct error *err);
int job_record_write_status(struct job_record *record, const json_t *status, struct error *err);

/* Call if writing the status fails: this needs no disk space or writable folder. Best effort. */
void job_record_write_spare(struct job_record *record, const json_t *status);

/* Whether the job has ended, and nothing of it waits at the sites. */
bool job_record_status_is_final(const json_t *status);

/* How gridcancel wants the ranks stopped. */
struct cancel_request {
    const char *signal; /* or nullptr */
    double grace;       /* or -1 */
};
extern const struct schema cancel_request_schema;

/* Leave a request for the coordinator. `manner` is an encoded struct cancel_request. */
int job_record_request_cancel(const struct job_record *record, const json_t *manner,
                              struct error *err);

/* The latest request, or nullptr if there is none. */
json_t *job_record_read_cancel(const struct job_record *record);

/* Force the record to disk, so that it survives the loss of power. */
void job_record_sync(const struct job_record *record);

#endif
