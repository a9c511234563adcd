/* The tester of BLACS, ScaLAPACK's communication layer, as an upper layer to run. */
#ifndef LAUNCHER_CHECK_BLACS_H
#define LAUNCHER_CHECK_BLACS_H

#include "launcher/check/trial.h"

/* Its process grids have this many ranks, and it would leave any others idle. */
enum { BLACS_RANKS = 4 };

/* Give a sub-job that runs it its input files and environment. Returns 0, or -1 with `err` set. */
int blacs_prepare(const struct trials *trials, struct subjob *subjob, struct error *err);

/* Its last test is MPI_Abort, and wrong results do not change its exit status. So set
 * `trial->passed` and `trial->why` from its output. */
void blacs_judge(struct trial *trial);

#endif
