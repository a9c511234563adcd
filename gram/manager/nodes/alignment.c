#include "gram/manager/nodes/alignment.h"

#include "common/util/backoff.h"
#include "common/util/memory.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/spool/site_record.h"

#include <sys/param.h>

static const double DEFAULT_MAX_IDLE_SECONDS = 300, LONGEST_ABSENCE_SECONDS = 4 * 3600;
/* A wait shorter than this is not worth a second stay in the queue. */
static const double SHORT_WAIT_SECONDS = 30;
/* Another site may have seen that we have nodes, and be taking up its own. So we say first that we
 * are leaving, and stay this long to hear of it. */
static const double NOTICE_SECONDS = 2;

/* A scheduler may look at a job this long after its begin time, but at a new job at once. So where
 * the queue is short, it still pays to queue again then. */
static const double SCHEDULING_SECONDS = 60;

struct alignment {
    struct site_job *job;
    struct allocation *allocation;
    enum { QUEUED, HOLDING, LEAVING, ACCEPTED } phase;
    char *id, *reason; /* of the job in the queue */
    long serial;
    bool is_staged;
    bool is_deferring; /* the allocation's begin time is our own choice */
    double max_idle;
    double eligible_at, granted_at, leave_at; /* seconds since the epoch, as forecasts are */
    double wait_seconds;                      /* that the last grant took */
    double idle_seconds;                      /* of earlier grants */
    struct backoff absence;
    struct task *reviewer;
};

/* Where the sites stand that the barrier waits for. */
struct others {
    bool have_nodes;  /* all do */
    bool wait_for_us; /* some have nodes, and the rest have only put off theirs */
    double forecast;  /* the latest of those that have one; or 0 */
};

static struct others survey_others(const struct site_job *job)
{
    struct others others = {.have_nodes = true};
    bool some_have_nodes = false, some_are_queued = false;

    for (size_t i = 0; i < job->plan->subjob_count; i++) {
        const struct plan_subjob *subjob = &job->plan->subjobs[i];
        const struct site_state *site = &job->state->sites[subjob->site];
        const struct event_waiting waiting =
            site->waiting ? *site->waiting : (struct event_waiting){};
        if (subjob->site == job->site || subjob->start == START_NO_BARRIER
            || job->state->withdrawn[i])
            continue;
        if (site->ready || waiting.has_nodes) {
            some_have_nodes = true;
            continue;
        }
        others.have_nodes = false;
        some_are_queued |= !waiting.waits_for_others;
        others.forecast = MAX(others.forecast, waiting.forecast);
    }
    if (plan_site_starts_early(job->plan, job->site))
        others = (struct others){.have_nodes = true};
    others.wait_for_us = others.have_nodes || (some_have_nodes && !some_are_queued);
    return others;
}

/* A forecast that comes of our own begin time is kept back, or two sites could wait for each other.
 */
static void announce(struct alignment *alignment, const char *reason)
{
    struct site_job *job = alignment->job;
    bool is_queued = alignment->phase == QUEUED;

    record_note_waiting(job->start.record, reason, alignment->id);
    site_job_save_record(job);
    site_job_emit(
        job,
        MESSAGE(event_waiting, ++alignment->serial, alignment->id, reason,
                .has_nodes = !is_queued && alignment->phase != LEAVING && alignment->is_staged,
                .waits_for_others = !is_queued || alignment->is_deferring,
                .forecast =
                    is_queued && !alignment->is_deferring ? alignment->allocation->forecast : 0));
}

static void announce_holding(struct alignment *alignment)
{
    announce(alignment, alignment->is_staged ? "the other sites" : nullptr);
}

static void queue_again(struct alignment *alignment, double begin)
{
    struct allocation *allocation = alignment->allocation;

    alignment->idle_seconds = alignment_idle_seconds(alignment);
    alignment->phase = QUEUED;
    allocation->begin = MAX(begin, alignment->job->plan->begin);
    alignment->is_deferring = begin > time_now();
    alignment->eligible_at = MAX(allocation->begin, time_now());
    allocation->allocator->requeue(allocation);
}

/* The wait in our own queue will come on top of the begin time. */
static double begin_for(const struct alignment *alignment, double forecast)
{
    return forecast - alignment->wait_seconds;
}

static void take_up(struct alignment *alignment)
{
    alignment->phase = ACCEPTED;
    announce(alignment, nullptr);
    alignment->allocation->allocator->accept_grant(alignment->allocation);
}

/* Nodes that took long to get would take as long again, so they are worth holding for that long. */
static bool is_worth_holding(const struct alignment *alignment, double forecast, double now)
{
    double last_moment = alignment->granted_at + alignment->max_idle;
    double worth = MAX(alignment->wait_seconds, SHORT_WAIT_SECONDS);

    return now < last_moment && forecast <= MIN(last_moment, now + worth);
}

static void review_held(struct alignment *alignment, struct others others, double now)
{
    if (others.have_nodes && alignment->is_staged) {
        take_up(alignment);
    } else if (alignment->phase == HOLDING && is_worth_holding(alignment, others.forecast, now)) {
        task_after(alignment->reviewer, alignment->granted_at + alignment->max_idle - now);
    } else if (alignment->phase == HOLDING) {
        alignment->phase = LEAVING;
        alignment->leave_at = now + NOTICE_SECONDS;
        task_after(alignment->reviewer, NOTICE_SECONDS);
        announce_holding(alignment);
    } else if (now >= alignment->leave_at) {
        queue_again(alignment, others.forecast > now ? begin_for(alignment, others.forecast)
                                                     : now + backoff_next(&alignment->absence));
    } else {
        task_after(alignment->reviewer, alignment->leave_at - now);
    }
}

/* Jobs end early, so the others often get their nodes before their forecast. A job gains no
 * priority before its begin time, so queueing again costs nothing then. */
static void review_deferral(struct alignment *alignment, struct others others, double now)
{
    double begin = alignment->allocation->begin;

    if (now >= begin + (alignment->wait_seconds < SHORT_WAIT_SECONDS ? SCHEDULING_SECONDS : 0)) {
        alignment->is_deferring = false;
        announce(alignment, alignment->reason);
    } else if (others.wait_for_us && alignment->is_staged) {
        queue_again(alignment, 0);
    } else if (others.forecast > now
               && begin_for(alignment, others.forecast) < begin - SHORT_WAIT_SECONDS) {
        queue_again(alignment, begin_for(alignment, others.forecast));
    }
}

static void review(void *context)
{
    struct alignment *alignment = context;
    const struct job_state *state = alignment->job->state;

    if (alignment->phase == ACCEPTED || state->fatal
        || job_state_site_is_over(state, alignment->job->site))
        return;
    if (alignment->phase != QUEUED)
        review_held(alignment, survey_others(alignment->job), time_now());
    else if (alignment->is_deferring)
        review_deferral(alignment, survey_others(alignment->job), time_now());
}

void alignment_review(struct alignment *alignment, bool is_staged)
{
    bool is_news = is_staged && !alignment->is_staged;

    alignment->is_staged = is_staged;
    review(alignment);
    if (is_news && alignment->phase == HOLDING)
        announce_holding(alignment);
}

void alignment_note_queued(struct alignment *alignment, const char *reason, const char *id)
{
    replace_text(&alignment->id, xstrdup(id));
    replace_text(&alignment->reason, xstrdup(reason));
    announce(alignment, reason);
}

void alignment_note_granted(struct alignment *alignment, const char *id)
{
    replace_text(&alignment->id, xstrdup(id));
    alignment->phase = HOLDING;
    alignment->is_deferring = false;
    alignment->granted_at = time_now();
    alignment->wait_seconds = MAX(alignment->granted_at - alignment->eligible_at, 0);
    review(alignment);
    if (alignment->phase == HOLDING)
        announce_holding(alignment);
}

double alignment_idle_seconds(const struct alignment *alignment)
{
    return alignment->idle_seconds
           + (alignment->phase == QUEUED ? 0 : time_now() - alignment->granted_at);
}

struct alignment *alignment_create(struct site_job *job, struct allocation *allocation)
{
    struct alignment *alignment = xcalloc(1, sizeof *alignment);
    double max_idle =
        job->start.service->max_idle ? job->start.service->max_idle : DEFAULT_MAX_IDLE_SECONDS;

    *alignment = (struct alignment){
        .job = job,
        .allocation = allocation,
        .max_idle = max_idle,
        .eligible_at = MAX(job->plan->begin, time_now()),
        .absence = BACKOFF_RETRY(4 * max_idle, MAX(4 * max_idle, LONGEST_ABSENCE_SECONDS)),
        .reviewer = task_create(job->loop, review, alignment),
    };
    allocation->begin = job->plan->begin;
    allocation->wants_forecasts = job->plan->site_count > 1;
    /* The scheduler counts the wait for the others as part of the job's time. */
    if (allocation->wants_forecasts && !allocation->dry_run)
        allocation->spare_seconds = max_idle;
    return alignment;
}

void alignment_destroy(struct alignment *alignment)
{
    if (!alignment)
        return;
    task_destroy(alignment->reviewer);
    free(alignment->id);
    free(alignment->reason);
    free(alignment);
}
