/* The outputs that wait at the site for the submit host. All that is needed to serve them is in the
 * job's folder, so any later process can. Requests are below /v1/jobs/NAME/results:
 *
 *   GET /K?fingerprint=F&offset=N   the file at position K, as gass/transfer/file_stream.h sends
 * it; with omit_inputs=1, without the inputs that the job left alone; with dates=1, the client can
 * read ARCHIVE_DATED DELETE                          all are safely home: tidy up, and answer with
 * "notes"
 *
 * After that a GET is refused with status 409, which tells a later launcher that it has the file.
 */
#ifndef GRAM_SPOOL_RESULTS_H
#define GRAM_SPOOL_RESULTS_H

#include "common/io/channel.h"
#include "gass/transfer/snapshot.h"

/* The job's inputs as they were staged, what was at its outputs' paths then, and the files that
 * this process has delivered. They stay the module's, and may be added to. Tidying removes nothing
 * else. */
struct snapshot *results_inputs(const char *folder);
struct snapshot *results_earlier(const char *folder);
struct snapshot *results_delivered(void);

/* Store the first two for later processes. */
int results_save_baseline(const char *folder, struct error *err);

/* `paths` gives each file by its position. `plan` is as in gass/cleanup_plan.h; NULL keeps
 * everything. */
int results_record(const char *folder, json_t *paths, json_t *plan, struct error *err);

/* Carry out a plan, if it is not NULL, adding to `notes` what the user should know. */
void results_tidy(const char *folder, const json_t *plan, struct strv *notes);

/* Takes the stream. `path` is what follows "/results". */
void results_serve(const char *folder, struct channel *stream, const char *path);

#endif
