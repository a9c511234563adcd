/* Periodic chores, so that a site needs no attention from its administrator. */
#ifndef GRAM_ROOT_MAINTENANCE_H
#define GRAM_ROOT_MAINTENANCE_H

#include "gram/root/agent_state.h"

/* All zeros makes every chore due. */
struct maintenance {
    double gc_at, check_at; /* on the monotonic clock */
};

/* Start a process for the chores that are due. About once an hour it forgets jobs whose
 * managers are gone and has each account's old jobs removed, under that account. Once a day it logs
 * what gridagent --check would. Returns the seconds until it is to be called again. */
double maintenance_run_due(struct maintenance *maintenance, const struct agent_state *agent);

#endif
