/* Starting a job's manager as a process of its own. Its API socket takes connections on return. */
#ifndef GRAM_SESSION_MANAGER_FORK_H
#define GRAM_SESSION_MANAGER_FORK_H

#include "gram/manager/manager.h"

/* Write a new job's record and start its manager. The caller fills in `start`, except for `owner`,
 * `journal` and `api_socket`, and must still close `registry_socket`. */
int manager_fork(struct manager_start *start, struct error *err);

/* Start a recovery manager for a job whose manager is gone. Returns 0, also if another process did
 * so first; or the HTTP status to refuse with, with `err` set. */
int manager_fork_recovery(const struct login *login, const char *folder, struct error *err);

#endif
