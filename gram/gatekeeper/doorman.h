/* The unprivileged process that reads a new connection. It tells its monitor who is there, and for
 * a user then stays to relay between TLS and the session. */
#ifndef GRAM_GATEKEEPER_DOORMAN_H
#define GRAM_GATEKEEPER_DOORMAN_H

#include "gram/gatekeeper/gate.h"
#include "proxy/gsi.h"
#include "transport/psk.h"

/* The one message that it sends the monitor. */
struct visitor {
    char job[PSK_JOB_MAX]; /* set if it is for a job's manager; nothing was read of it */
    struct gsi_user user;  /* otherwise: verified */
};

/* For a user, the monitor answers with a struct error: empty, and carrying the session's socket, or
 * the reason for refusing. */

_Noreturn void doorman_run(const struct gate *gate, int socket, int monitor, const char *address);

#endif
