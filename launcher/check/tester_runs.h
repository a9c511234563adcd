/* Runs a tester (BLACS's, our own, or the user's program) over each route in turn. */
#ifndef LAUNCHER_CHECK_TESTER_RUNS_H
#define LAUNCHER_CHECK_TESTER_RUNS_H

#include "launcher/check/check.h"

/* Adds a finding for each run, and the verdict if any failed. The runs are skipped if a lower layer
 * has failed. Returns 0, or -1 with `err` set if the chosen tester is missing or fits no site. */
int tester_runs_check(struct check *check, struct error *err);

#endif
