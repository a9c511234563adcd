/* The steps of a job at a site, from staging to the manager's exit. manager_wake() has the next one
 * tried. */
#ifndef GRAM_MANAGER_LIFE_H
#define GRAM_MANAGER_LIFE_H

#include "gram/manager/site_job.h"

enum phase { STAGING, PREPARING, AT_BARRIER, RUNNING, STOPPING, DONE, RECORDED };

struct life {
    struct manager manager;
    enum phase phase;
    bool recalling, journal_has_gap;
    struct task *recorder;
    struct task *deadline; /* of the barrier, and then of the run */
};

/* The manager must have its loop. */
void life_begin(struct life *life);

/* For a revival, whose site has done its part. */
void life_skip_to_end(struct life *life);

/* The job has no more use for this site's ranks. */
bool life_must_stop(const struct manager *manager);

/* Write the record now, if it has changed. */
void life_flush(struct life *life);

void life_clear(struct life *life);

#endif
