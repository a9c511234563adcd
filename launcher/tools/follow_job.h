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
    bool completes;    /* set by the caller, to fetch what an ended job lacks from its sites */
    bool is_concluded; /* the job has ended, and polling can learn no more */
    double asked_at;   /* when the sites were last asked, for a job with no coordinator */
};

/* Read the status of the job that `word` means (launcher/record/job_lookup.h). Returns 0, or -1
 * with `err` set; either way call watch_clear() later. */
int watch_open(struct watch *watch, const char *word, struct error *err);

/* The same for an id, which is taken for nothing else if its record has gone. */
int watch_open_id(struct watch *watch, const char *id, struct error *err);

/* Returns 0, or -1 with `err` set; either way call plan_clear() later. */
int watch_read_plan(const struct watch *watch, struct plan *plan, struct error *err);

bool watch_has_ended(const struct watch *watch);

/* The number of the job's latest attempt, from 0; and the report's "subjobs" of any attempt. */
unsigned watch_attempt(const struct watch *watch);
const json_t *watch_subjobs(const struct watch *watch, unsigned attempt);

/* Read the status again, and start a coordinator if the job needs one. With `completes`, an ended
 * job gets one try at fetching what it lacks. Returns 1 if the job has ended, 0 if it has not, or
 * -1 with `err` set if there is no way to learn more. */
int watch_poll(struct watch *watch, struct error *err);

/* Sleep between polls, for longer as they add up. */
void watch_pause(struct watch *watch);

/* Poll the jobs for at most `seconds`, until every new coordinator has caught up or, with
 * `until_end`, until every job has ended. */
void watch_settle(struct watch *watches, size_t count, bool until_end, double seconds);

/* What gridrun would have exited with: the job's status, or 125 if it succeeded but lacks files. */
int watch_exit_status(const struct watch *watch);

/* Say what is missing or lost, and what keeps the job from being followed. */
void watch_warn(const struct watch *watch);

/* Print the job's notes, warnings and error, as gridrun would have. Returns watch_exit_status(). */
int watch_conclude(const struct watch *watch);

void watch_clear(struct watch *watch);

#endif
