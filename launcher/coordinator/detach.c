#include "launcher/coordinator/detach.h"

#include "launcher/record/job_record.h"
#include "launcher/site/site.h"

bool detach_is_possible(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;

    if (!run->options->detach || !run->front->channel || !run->record || !attempt->sites)
        return false;
    for (size_t i = 0; i < run->plan.subjob_count; i++)
        if ((!run->state->withdrawn[i]
             && !site_has_accepted(attempt->sites[run->plan.subjobs[i].site]))
            || (run->job->subjobs[i].alternative && !run->state->release))
            return false;
    return true;
}

bool detach_is_staging(const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->run.plan.site_count; i++)
        if (site_is_staging(attempt->sites[i]))
            return true;
    return false;
}

static bool sites_need_relay(const struct run *run)
{
    long first = -1;

    for (unsigned site = 0; site < run->plan.site_count; site++) {
        if (job_state_site_is_over(run->state, site))
            continue;
        if (first >= 0 && !overlay_others_are_connected(run->overlay, (unsigned)first, site))
            return true;
        first = first < 0 ? (long)site : first;
    }
    return false;
}

const char *detach_find_need(const struct run *run)
{
    if (run->state->fatal || run->options->local)
        return nullptr;
    if (!run->state->release && !job_state_may_start_alone(run->state))
        return "the job has not started yet, and needs this host on the network until it does";
    if (sites_need_relay(run))
        return "the sites cannot reach each other, so their traffic is relayed through this host; "
               "keep it on the network until the job ends";
    return nullptr;
}

void detach_now(struct run *run, struct control *control)
{
    const char *need = detach_find_need(run);

    job_record_sync(run->record);
    if (need || run->state->first.message)
        run_say(run, "%s", need ? need : run->state->first.message);
    if (run->plan.retries && !run->options->local && !run->options->quiet)
        run_say(run,
                "retries are submitted from this host; if it goes down, gridstat takes them up");
    control_dismiss_front(control, FRONT_DETACHED, 0, run->plan.id);
}
