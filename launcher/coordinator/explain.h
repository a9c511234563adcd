/* --explain and --dot: how a job that has not been released would be laid out. */
#ifndef LAUNCHER_COORDINATOR_EXPLAIN_H
#define LAUNCHER_COORDINATOR_EXPLAIN_H

#include "launcher/coordinator/attempt.h"

/* Whether every link that the job's shape asks for is open, or has had time to be. */
bool explain_is_ready(const struct attempt *attempt);

/* Print the plan on the user's stdout, as text or for Graphviz. */
void explain_print(struct attempt *attempt, const struct event_release *release);

#endif
