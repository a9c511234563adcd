/* Looking for what would make a site refuse its users, now or soon. */
#ifndef GRAM_ROOT_SITE_CHECK_H
#define GRAM_ROOT_SITE_CHECK_H

#include "gram/root/agent_state.h"

/* Log each problem and warning with its file, line and fix. Changes nothing. Returns whether there
 * was no problem. Forks, so SIGCHLD must not be ignored. */
bool site_check(const struct agent_state *agent);

#endif
