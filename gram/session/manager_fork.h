/* Starting a job's manager as a process of its own. Its API socket takes connections on return. */
#ifndef GRAM_SESSION_MANAGER_FORK_H
#define GRAM_SESSION_MANAGER_FORK_H

#include "gram/manager/manager.h"

/* For a new job: writes its record. `start` needs all but its owner, journal and API socket, and
 * its registry socket stays the caller's to close. */
int manager_fork(struct manager_start *start, struct error *err);

/* For a job that has no manager any more. Returns 0, also if another process came first; or the
 * HTTP status to refuse with and `err`. */
int manager_fork_recovery(const struct login *login, const char *folder, struct error *err);

#endif
