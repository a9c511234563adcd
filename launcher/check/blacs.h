/* The tester of BLACS, ScaLAPACK's communication layer, as an upper layer to run. */
#ifndef LAUNCHER_CHECK_BLACS_H
#define LAUNCHER_CHECK_BLACS_H

#include "launcher/check/trial.h"

/* The tester's process grids have this many ranks; any more would be idle. */
enum { BLACS_RANKS = 4 };

/* Add the tester's input files and environment to `subjob`. Returns 0, or -1 with `err` set. */
int blacs_prepare(const struct trials *trials, struct subjob *subjob, struct error *err);

/* Set `trial->passed` and `trial->why` from the tester's output. Its exit status is no guide: its
 * last test is MPI_Abort, and wrong results do not change the status. */
void blacs_judge(struct trial *trial);

#endif
