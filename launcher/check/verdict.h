/* Which layer is to blame, given the runs of a tester that passed and failed. */
#ifndef LAUNCHER_CHECK_VERDICT_H
#define LAUNCHER_CHECK_VERDICT_H

#include "launcher/check/findings.h"

/* Set `findings->verdict` if any run failed. Call only if no layer below the tester's failed. */
void verdict_reach(struct findings *findings);

#endif
