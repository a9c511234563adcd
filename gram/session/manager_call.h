/* Connecting to a job's manager, on this host or on another that shares the spool. If the job has
 * none, one is recovered. */
#ifndef GRAM_SESSION_MANAGER_CALL_H
#define GRAM_SESSION_MANAGER_CALL_H

#include "gram/login.h"
#include "gram/spool/tunnel.h"

struct manager_call {
    int socket;
    struct tunnel *tunnel; /* nullptr on this host; to destroy after the socket is closed */
};

/* Returns 0 with `call` set, or the HTTP status to refuse with and `err`. It may take some seconds
 * to learn that a manager does not answer. */
int manager_call(const struct login *login, const char *folder, struct manager_call *call,
                 struct error *err);

#endif
