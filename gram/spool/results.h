/* The outputs that wait at the site for the submit host. All that is needed to serve them is in the
 * job's folder, so any later process can. Requests are below /v1/jobs/NAME/results:
 *
 *   GET /K?fingerprint=F&offset=N   the file at position K, sent as in gass/transfer/file_stream.h
 *       &omit_inputs=1              leave out the inputs that the job did not change
 *       &dates=1                    the client understands ARCHIVE_DATED
 *   DELETE                          the submit host has every file: tidy up, and answer "notes"
 *
 * After a DELETE, a GET is refused with status 409. That tells a later launcher that the file was
 * already fetched. */
#ifndef GRAM_SPOOL_RESULTS_H
#define GRAM_SPOOL_RESULTS_H

#include "common/io/channel.h"
#include "gass/transfer/snapshot.h"

/* Three snapshots, which this module owns and callers may add to. In order: the job's inputs as
 * staged; what was at the outputs' paths before the job; and the files that this process has
 * delivered. Tidying removes an input or output only if the first or third lists it. */
struct snapshot *results_inputs(const char *folder);
struct snapshot *results_earlier(const char *folder);
struct snapshot *results_delivered(void);

/* A new snapshot of the inputs, for a process that serves several jobs. */
struct snapshot *results_load_inputs(const char *folder);

/* Save the snapshots of results_inputs() and results_earlier(), for later processes. */
int results_save_baseline(const char *folder, struct error *err);

/* Record the results that wait to be fetched. `paths` and `filters` are keyed by file position.
 * `plan` says what to remove afterwards (gass/cleanup_plan.h); nullptr keeps everything. */
int results_record(const char *folder, json_t *paths, json_t *filters, json_t *plan,
                   struct error *err);

/* Carry out a plan, if it is not nullptr, adding to `notes` what the user should know. */
void results_tidy(struct event_base *loop, const char *folder, const json_t *plan,
                  struct strv *notes);

/* Whether tidying goes on in the background, so that this process must stay. */
bool results_are_being_removed(void);

/* The path, to free, from which to send what gridfetch asks for as `name` within `workdir`. If that
 * is a pattern, `*filter` is set to a new reference. */
char *results_locate(const char *workdir, const char *name, bool is_pattern, json_t **filter);

/* Takes the stream. `path` is what follows "/results". */
void results_serve(const char *folder, struct channel *stream, const char *path);

#endif
