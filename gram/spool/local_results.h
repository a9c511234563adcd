/* Results that only one login node can see, as with a working directory on its own disk. A manager
 * that is recovered on another node must not take them for files that the job never wrote. */
#ifndef GRAM_SPOOL_LOCAL_RESULTS_H
#define GRAM_SPOOL_LOCAL_RESULTS_H

#include "common/util/error.h"

#include <jansson.h>

/* Call when the job has ended. Records which of `paths`, keyed by file position, lie outside the
 * spool's file system. */
void local_results_note(const char *folder, json_t *paths);

/* Drop that record: the results have reached the submit host, and are about to be removed. */
void local_results_forget(const char *folder);

/* Returns -1 with `err` set if this host cannot see the result at `position`. */
int local_results_check(const char *folder, const char *position, struct error *err);

/* Returns -1 with `err` set if this host cannot see some result, so that the launcher logs in again
 * and may reach the host that can. Gives up, and returns 0, `seconds` after the first such
 * refusal. */
int local_results_await_host(const char *folder, double seconds, struct error *err);

#endif
