/* The start barrier: no rank runs anywhere until every site that the job needs has checked in. */
#ifndef LAUNCHER_COORDINATOR_BARRIER_H
#define LAUNCHER_COORDINATOR_BARRIER_H

#include "launcher/coordinator/attempt.h"

/* Whether every sub-job that is waited for is ready or withdrawn. */
bool barrier_is_complete(const struct run *run);

/* Release the sites, without the withdrawn sub-jobs; or fail the job if that leaves none. */
void barrier_release(struct attempt *attempt);

/* End a dry run: print what the sites found, and dismiss them. Call again until the state is
 * `collected`, since --explain waits for links. */
void barrier_finish_dry_run(struct attempt *attempt);

/* Start sending stdin to the site whose rank reads it. Call after the release. */
void barrier_send_stdin(struct attempt *attempt);

/* Show the user what each site is doing. */
void barrier_show_progress(struct attempt *attempt);

#endif
