/* The time limits of a job at one site: --timeout, each sub-job's wall time, and for a long run the
 * end of the scheduler's allocation. It has every site's ranks warned before the first of them, and
 * then fails the job. Sites need no common clock, since each speaks when its own limit is near. */
#ifndef GRAM_MANAGER_NODES_TIMEKEEPER_H
#define GRAM_MANAGER_NODES_TIMEKEEPER_H

#include "gram/backend/allocation.h"
#include "gram/manager/site_job.h"

/* Call as the ranks start. Both arguments must outlive it. */
struct timekeeper *timekeeper_create(const struct site_job *job, struct allocation *allocation);

/* The scheduler has said that the allocation ends in this many seconds. */
void timekeeper_hear_time_left(struct timekeeper *timekeeper, double seconds);

/* Accepts nullptr. */
void timekeeper_destroy(struct timekeeper *timekeeper);

#endif
