/* Whether a site refuses new jobs. It is a file in the spool, so it outlives the agent. */
#ifndef GRAM_SPOOL_DRAIN_H
#define GRAM_SPOOL_DRAIN_H

#include "gram/config.h"

/* `reason` is for users, and may be nullptr. */
int drain_begin(const struct agent_config *config, const char *reason, struct error *err);
int drain_end(const struct agent_config *config, struct error *err);

/* Returns 0 if the site takes jobs, or -1 with `err` set to what a user is told. */
int drain_check(const struct agent_config *config, struct error *err);

#endif
