/* Following a job through its record, and giving it a coordinator if it has lost its own. */
#ifndef LAUNCHER_TOOLS_FOLLOW_JOB_H
#define LAUNCHER_TOOLS_FOLLOW_JOB_H

#include "common/util/backoff.h"
#include "launcher/record/job_record.h"
#include "protocol/plan.h"

struct watch {
    struct job_record *record;
    json_t *status; /* as last read */
    unsigned recoveries;
    struct backoff backoff;
    bool completes; /* the caller sets it, to have what an ended job lacks brought from its sites */
    bool is_concluded; /* nothing more is to be had of it for now */
    double asked_at;   /* when the sites last were, for a job that cannot have a coordinator */
};

/* Read the job's status. Returns 0, or -1 with `err` set; either way call watch_clear() later. */
int watch_open(struct watch *watch, const char *id, struct error *err);

/* Returns 0, or -1 with `err` set; either way call plan_clear() later. */
int watch_read_plan(const struct watch *watch, struct plan *plan, struct error *err);

bool watch_has_ended(const struct watch *watch);

/* Read the status again, and recover the coordinator of a job that needs one. With `completes`, a
 * job that has ended with something missing gets one try at that. Returns 1 if the job has ended, 0
 * if it has not, or -1 with `err` set if there is no way to learn more. */
int watch_poll(struct watch *watch, struct error *err);

/* Sleep between polls, for longer as they add up. */
void watch_pause(struct watch *watch);

/* Poll them all until no recovered coordinator has anything more to learn or, with `until_end`,
 * until all have ended; but for at most `seconds`. */
void watch_settle(struct watch *watches, size_t count, bool until_end, double seconds);

/* What gridrun would have exited with: the job's status, or 125 if its files are not home. */
int watch_exit_status(const struct watch *watch);

/* Say what is missing or lost, and what keeps the job from being followed. */
void watch_warn(const struct watch *watch);

/* Say that, and the rest of what gridrun would have said at the job's end. Returns the status it
 * would have exited with.
 */
int watch_conclude(const struct watch *watch);

void watch_clear(struct watch *watch);

#endif
