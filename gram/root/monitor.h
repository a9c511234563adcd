/* The privileged process of one connection. It reads only fixed-size messages from the agent's own
 * processes, and does four things. It hands an incoming connection's socket to the manager of the
 * job that it names. It starts a session under a mapped account. It registers that session's jobs.
 * It writes their lines to the log. */
#ifndef GRAM_ROOT_MONITOR_H
#define GRAM_ROOT_MONITOR_H

#include "common/io/address.h"
#include "gram/root/agent_state.h"

/* Run in a fresh fork of the listener. Closes `notice` once the connection is authenticated. */
[[noreturn]] void monitor_run(const struct agent_state *agent, int socket, int notice,
                              const struct address *address);

#endif
