/* What can be told of a job's results before it runs: that they would have nowhere to go. */
#ifndef LAUNCHER_TARGETS_H
#define LAUNCHER_TARGETS_H

#include "launcher/run.h"

/* Fails if two sites would store at one URL, where the later would replace the earlier unseen; if a
 * site is to stage too many files by name; or if an output's place on this host cannot be written.
 * The plan must have its sites' addresses. */
int targets_check(const struct run *run, struct error *err);

#endif
