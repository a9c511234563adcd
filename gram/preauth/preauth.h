/* The unprivileged process that reads a new connection. It tells its monitor who is there, and for
 * a user then stays to relay between TLS and the session. */
#ifndef GRAM_PREAUTH_PREAUTH_H
#define GRAM_PREAUTH_PREAUTH_H

#include "gram/root/agent_state.h"
#include "proxy/gsi.h"
#include "transport/psk.h"

/* The one message that it sends the monitor. */
struct preauth_result {
    char job[PSK_JOB_MAX]; /* set if it is for a job's manager; nothing was read of it */
    struct gsi_user user;  /* otherwise: verified */
};

/* For a user, the monitor answers with a struct error: empty, and carrying the session's socket, or
 * the reason for refusing. */

_Noreturn void preauth_run(const struct agent_state *agent, int socket, int monitor,
                           const char *address);

#endif
