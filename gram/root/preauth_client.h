/* Root's side of gram/preauth_protocol.h: starting gridrun-preauth under the service account, and
 * handing it connections. */
#ifndef GRAM_ROOT_PREAUTH_CLIENT_H
#define GRAM_ROOT_PREAUTH_CLIENT_H

#include "common/io/address.h"
#include "gram/preauth_protocol.h"
#include "gram/root/agent_state.h"

/* Start the server with the host credential as it is on disk, and set the agent's `preauth` and
 * `host_subject`. Returns 0, or -1 with `err` naming the setting at fault. */
int preauth_client_start(struct agent_state *agent, struct error *err);

/* Start the server again if it has been killed. */
void preauth_client_restart(struct agent_state *agent);

/* Returns a socket to the process that now reads `connection`, or -1. */
int preauth_client_pass(int server, int connection, const struct address *address);

/* Run gridrun-preauth to log what is wrong with the trust folder and the host credential. Problems
 * are counted in `audit`. */
void preauth_client_audit(const struct agent_state *agent, struct audit *audit);

#endif
