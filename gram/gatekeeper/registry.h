/* How a connection finds its job's manager: a folder of sockets that only the agent can reach.
 * It is on disk, so it outlives a restart of the listener. */
#ifndef GRAM_GATEKEEPER_REGISTRY_H
#define GRAM_GATEKEEPER_REGISTRY_H

#include "common/error.h"

/* Returns the listening socket for the job's manager, or -1 with `err` set. */
int registry_add(const char *folder, const char *job, struct error *err);

void registry_remove(const char *folder, const char *job);

/* Hand `connection` to the job's manager. A link can be quicker than the job's submission, so this
 * waits a few seconds for the job to appear, unless the caller hangs up. */
void registry_pass(const char *folder, const char *job, int connection);

#endif
