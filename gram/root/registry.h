/* How a connection finds its job's manager: a folder of sockets that only the agent can reach.
 * It is on disk, so it outlives a restart of the listener. */
#ifndef GRAM_ROOT_REGISTRY_H
#define GRAM_ROOT_REGISTRY_H

#include "gram/config.h"

/* To free. */
char *registry_folder(const struct agent_config *config);

/* Returns the listening socket for the job's manager, or -1 with `err` set. */
int registry_add(const char *folder, const char *job, struct error *err);

void registry_remove(const char *folder, const char *job);

/* Hand `connection` to the job's manager. Another site's connection can arrive before the job's
 * submission, so this waits a few seconds for the job to appear, unless the caller hangs up. */
void registry_pass(const char *folder, const char *job, int connection);

/* Tell the job's manager to end it. Returns 0, or -1 with errno set. */
int registry_cancel(const char *folder, const char *job);

/* Remove the sockets of managers that are gone, as after a reboot. */
void registry_sweep(const char *folder);

#endif
