/* The privileged process of one connection. It reads only fixed-size messages from its own
 * descendants, and does four things for them: passes a link to a job's manager, starts a session
 * under a mapped account, registers that session's jobs, and writes their lines to the log. */
#ifndef GRAM_ROOT_MONITOR_H
#define GRAM_ROOT_MONITOR_H

#include "common/io/address.h"
#include "gram/root/agent_state.h"

/* Run in a fresh fork of the listener. Closes `notice` once the connection is authenticated. */
_Noreturn void monitor_run(const struct agent_state *agent, int socket, int notice,
                           const struct address *address);

#endif
