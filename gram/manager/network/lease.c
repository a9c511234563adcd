#include "gram/manager/network/lease.h"

#include "common/util/units.h"
#include "protocol/mpi_mode.h"
#include "rsl/contact.h"

/* After this long without a word from the launcher, the ranks stop waiting for it to read
 * output. */
enum { DETACH_SECONDS = 10 };

static unsigned silence_of(const struct site_job *job, unsigned member)
{
    const struct gateway_status *status = &job->network.status;

    return member < status->member_count ? status->members[member].silence : 0;
}

/* A launcher that is itself at one of the job's sites may have ended with that site's batch job. */
static bool may_have_failed_too(const struct site_job *job)
{
    for (size_t i = 0; job->state->fatal && i < job->plan->site_count; i++)
        if (contact_is_here(job->plan->sites[i].contact))
            return true;
    return false;
}

bool lease_launcher_is_gone(const struct site_job *job)
{
    unsigned launcher = PLAN_LAUNCHER(job->plan);
    /* A launcher that was never heard may have given up during the submission, so it gets only a
     * short wait. */
    bool expected = !job->plan->throwaway && job->network.status.launcher_was_heard
                    && !may_have_failed_too(job);

    return job->start.submission->unattended
           || silence_of(job, launcher) > (expected ? job->plan->lease : DETACH_SECONDS);
}

static unsigned culprit_for(const struct site_job *job, unsigned member)
{
    const struct gateway_status *status = &job->network.status;

    return member < status->member_count ? status->members[member].culprit : member;
}

static bool lags(const struct site_job *job, unsigned member)
{
    const struct gateway_status *status = &job->network.status;

    return member < status->member_count && status->members[member].lags;
}

/* A site that was reached only through a relay may be well. Then name the relay. */
static struct event_fail describe_loss(const struct site_job *job, unsigned site, struct error *why)
{
    const unsigned culprit = culprit_for(job, site);
    const char *name = job_state_site_name(job->state, site);
    const struct short_text lease = duration_format(job->plan->lease);

    if (lags(job, site)) {
        error_format(why,
                     "its messages to site %s have not moved for %s, though short packets pass; "
                     "have the MTU of that path checked",
                     site_job_site_name(job), lease.text);
        return event_fail_at(name, REASON_NETWORK, EXIT_GRIDRUN, why);
    }
    if (culprit == PLAN_LAUNCHER(job->plan)) {
        error_format(why,
                     "the submit host relayed between sites %s and %s, and nothing came through it "
                     "for %s; keep it on the network until the job ends, or give a longer --lease",
                     site_job_site_name(job), name, lease.text);
        return event_fail_of(REASON_NETWORK, EXIT_GRIDRUN, why->text);
    }
    if (culprit == site)
        *why = job_state_describe_loss(job->state);
    else
        error_format(why,
                     "nothing was heard from it for %s, nor from site %s, for which it relayed; "
                     "check the site and the network, or give a longer --lease",
                     lease.text, name);
    return event_fail_at(job_state_site_name(job->state, culprit), REASON_NETWORK, EXIT_GRIDRUN,
                         why);
}

static void declare_lost(const struct site_job *job, unsigned site)
{
    struct error why;
    struct event_fail failure = describe_loss(job, site, &why);

    failure.lost = site;
    site_job_emit(job, MESSAGE_OF(event_fail, &failure));
}

/* True if no other site, nor the launcher, has been heard for the lease. Even a site that has
 * finished waits for this one, and fails the job on losing it. So the job has already failed
 * there. */
static bool is_cut_off(const struct site_job *job)
{
    bool is_awaited = false;

    for (unsigned site = 0; site < job->plan->site_count; site++) {
        if (site == job->site)
            continue;
        if (silence_of(job, site) <= job->plan->lease)
            return false;
        is_awaited |= job_state_site_takes_part(job->state, site);
    }
    return is_awaited && lease_launcher_is_gone(job);
}

static struct node_carrier have_no_carrier(void)
{
    return (struct node_carrier){};
}

/* Any site may do this, since all would release alike. */
static void release_without_launcher(const struct site_job *job)
{
    struct event_release release = {.time = time_now()};
    struct error err;

    for (unsigned site = 0; site < job->plan->site_count; site++)
        if (!job->state->sites[site].ready)
            return;
    /* A launcher that comes back within the lease may have a carrier to send. */
    if (mpi_mode_choose(job->state, have_no_carrier, &release, &err) == 0)
        site_job_emit(job, MESSAGE_OF(event_release, &release));
    else if (lease_launcher_is_gone(job))
        site_job_emit(job, event_failure(REASON_SITE, EXIT_GRIDRUN, "%s", err.text));
    CLEAR(event_release, &release);
}

void lease_tick(const struct site_job *job, bool ranks_run, bool has_all)
{
    const struct plan *plan = job->plan;
    bool goes_on = job->state->release || (has_all && job_state_may_start_alone(job->state));

    if (goes_on && !job->state->release && !job->state->fatal && !job->start.submission->dry_run
        && !lease_launcher_is_near(job))
        release_without_launcher(job);
    for (unsigned site = 0; goes_on && site < plan->site_count; site++)
        if (!job_state_site_is_over(job->state, site)
            && (silence_of(job, site) > plan->lease || lags(job, site)))
            declare_lost(job, site);
    if (lease_launcher_is_gone(job) && !job->state->sites[job->site].done
        && !job->start.submission->unattended && (!goes_on || plan->throwaway))
        site_job_fail(job, REASON_NETWORK, EXIT_GRIDRUN, "it lost touch with gridrun");
    if (ranks_run && is_cut_off(job))
        site_job_fail(job, REASON_NETWORK, EXIT_GRIDRUN,
                      "it lost touch with gridrun and with every other site");
}

void lease_hear_stall(const struct site_job *job, const struct gateway_stall *stall)
{
    struct error path;

    if (stall->site >= job->plan->site_count || job_state_site_is_over(job->state, stall->site))
        return;
    error_format(&path, "site %s", job_state_site_name(job->state, stall->site));
    for (size_t i = 0; i < stall->through_count; i++) {
        size_t relay = stall->through[i].value;
        error_format(&path, "%s%s %s", path.text, i ? " and" : " through",
                     relay < job->plan->site_count
                         ? job_state_site_name(job->state, (unsigned)relay)
                         : "the submit host");
    }
    site_job_fail(job, REASON_NETWORK, EXIT_GRIDRUN,
                  "its messages to %s have not moved for %s, though short packets pass; have the "
                  "MTU of that path checked",
                  path.text, duration_format(job->plan->lease).text);
}

bool lease_launcher_is_near(const struct site_job *job)
{
    return silence_of(job, PLAN_LAUNCHER(job->plan)) < DETACH_SECONDS;
}
