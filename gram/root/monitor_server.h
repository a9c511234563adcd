/* The monitor's side of gram/monitor_client.h. It admits a session's jobs within the site's limits,
 * and writes their audit lines. What it hears comes from the user's processes, and is not trusted.
 */
#ifndef GRAM_ROOT_MONITOR_SERVER_H
#define GRAM_ROOT_MONITOR_SERVER_H

#include "gram/root/agent_state.h"
#include "proxy/gsi.h"

struct monitor_server_start {
    const struct agent_state *agent;
    const struct gsi_user *user;
    const char *account;
    int requests;
    int preauth, connection_slot; /* the slot is freed when the preauth process hangs up */
};

/* Serve until the session and all its job managers have ended. */
void monitor_server_run(const struct monitor_server_start *start);

#endif
