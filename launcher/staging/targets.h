/* Checks, before a job runs, that its outputs can be stored, and lists the files already there. */
#ifndef LAUNCHER_STAGING_TARGETS_H
#define LAUNCHER_STAGING_TARGETS_H

#include "gass/transfer/commit.h"
#include "launcher/run/run.h"

/* Fails if two sites would store at one URL, where the later would replace the earlier unseen; if a
 * site is to stage too many files by name; or if an output's place on this host cannot be written.
 * The plan must have its sites' addresses. */
int targets_check(const struct run *run, struct error *err);

/* Start listing the files that lie at the outputs' targets now, for claims_protect_unlisted(). The
 * list goes into the job's record, if it has one. */
struct target_list *target_list_start(const struct run *run);

/* If the list is complete, protect files that are not in it. With nullptr, use the record's list.
 */
void target_list_protect(const struct target_list *list, const struct run *run,
                         struct claims *claims);

/* Accepts nullptr. */
void target_list_destroy(struct target_list *list);

#endif
