#include "gram/manager/nodes/timekeeper.h"

#include "common/util/backoff.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gram/backend/allocate/allocator.h"

#include <math.h>
#include <sys/param.h>

/* An administrator can move an allocation's end, and a busy scheduler may not answer. */
static const double FIRST_PAUSE_SECONDS = 2, LONGEST_PAUSE_SECONDS = 120;

struct timekeeper {
    const struct site_job *job;
    struct allocation *allocation;
    double started;    /* on the monotonic clock; other times are seconds from then */
    double nodes_last; /* INFINITY unless the scheduler has said */
    struct backoff backoff;
    struct task *alarm, *asker;
};

static bool subjob_is_running(const struct site_job *job, size_t index)
{
    const struct ranked_subjob *ranked = &job->ranking->subjobs[index];

    for (uint32_t i = 0; ranked->included && i < job->plan->subjobs[index].count; i++)
        if (job->state->exit_codes[ranked->first_rank + i] < 0)
            return true;
    return false;
}

/* This is enforced under a scheduler too, which counts in whole minutes and has one limit for all
 * sub-jobs. */
static double find_wall_time(const struct timekeeper *timekeeper)
{
    double nearest = INFINITY;

    for (size_t i = 0; i < timekeeper->allocation->subjob_count; i++) {
        double limit = timekeeper->allocation->subjobs[i].resources.wall_time;
        if (limit && limit < nearest && subjob_is_running(timekeeper->job, i))
            nearest = limit;
    }
    return nearest;
}

/* If the margin is all the time there is, the ranks still get half to work in. */
static double ahead_of(double limit, double margin)
{
    return margin < limit ? limit - margin : limit / 2;
}

static void fail(const struct site_job *job, double limit, double wall_time)
{
    const char *or_else = job->plan->retries ? "" : ", or go on with --checkpoint and --retries";

    if (limit == job->plan->timeout)
        site_job_fail(job, REASON_TIMEOUT, EXIT_TIME_LIMIT,
                      "the job was still running after its time limit of %s, which --timeout sets",
                      duration_format(limit).text);
    else if (limit == wall_time)
        site_job_fail(job, REASON_TIMEOUT, EXIT_TIME_LIMIT,
                      "the job was still running after its wall time of %s; ask for more with "
                      "--walltime%s",
                      duration_format(limit).text, or_else);
    else
        site_job_fail(job, REASON_TIMEOUT, EXIT_TIME_LIMIT,
                      "the job reached the time limit of its allocation; ask for more with "
                      "--walltime%s",
                      or_else);
}

/* The ranks are stopped a grace before the allocation ends, since the scheduler's own time between
 * SIGTERM and SIGKILL may be shorter, and nodes need that to send their files. */
static void keep_time(void *context)
{
    const struct timekeeper *timekeeper = context;
    const struct site_job *job = timekeeper->job;
    const struct plan *plan = job->plan;
    double now = time_monotonic() - timekeeper->started, wall_time = find_wall_time(timekeeper);
    double limit = MIN(wall_time, ahead_of(timekeeper->nodes_last, plan->grace));

    if (plan->timeout)
        limit = MIN(limit, plan->timeout);
    if (job->state->fatal || limit == INFINITY)
        return;
    double warning =
        plan->signal && !job->state->warned ? ahead_of(limit, plan->signal_lead) : limit;
    if (now < warning) {
        task_after(timekeeper->alarm, warning - now);
    } else if (warning < limit) {
        site_job_emit(job, MESSAGE(event_warning, plan->signal));
        task_after(timekeeper->alarm, MAX(limit - now, 0));
    } else {
        fail(job, limit, wall_time);
    }
}

static void ask_scheduler(void *context)
{
    struct timekeeper *timekeeper = context;

    timekeeper->allocation->allocator->ask_time_left(timekeeper->allocation);
    task_after(timekeeper->asker, backoff_next(&timekeeper->backoff));
}

void timekeeper_hear_time_left(struct timekeeper *timekeeper, double seconds)
{
    timekeeper->nodes_last = time_monotonic() - timekeeper->started + seconds;
    keep_time(timekeeper);
}

struct timekeeper *timekeeper_create(const struct site_job *job, struct allocation *allocation)
{
    struct timekeeper *timekeeper = xcalloc(1, sizeof *timekeeper);

    *timekeeper = (struct timekeeper){
        .job = job,
        .allocation = allocation,
        .started = time_monotonic(),
        .nodes_last = INFINITY,
        .backoff = BACKOFF_RETRY(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS),
        .alarm = task_create(job->loop, keep_time, timekeeper),
        .asker = task_create(job->loop, ask_scheduler, timekeeper),
    };
    if (job->plan->grace && allocation->allocator->ask_time_left)
        task_soon(timekeeper->asker);
    keep_time(timekeeper);
    return timekeeper;
}

void timekeeper_destroy(struct timekeeper *timekeeper)
{
    if (!timekeeper)
        return;
    task_destroy(timekeeper->alarm);
    task_destroy(timekeeper->asker);
    free(timekeeper);
}
