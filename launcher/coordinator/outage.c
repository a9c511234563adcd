#include "launcher/coordinator/outage.h"

#include "launcher/site/site.h"
#include "launcher/staging/downloads.h"

enum { VERDICT_SECONDS = 3, LEASES_WHEN_ALONE = 10, LONG_PATIENCE_SECONDS = 24 * 3600 };
/* ssh may reach another login node, which waits a whole lease from our first login there before it
 * reports that the job's own login node is gone. */
enum { SSH_VERDICT_SECONDS = 30 };

const struct site *outage_find(const struct attempt *attempt, double seconds)
{
    const struct run *run = &attempt->run;
    const struct site *found = nullptr;

    for (unsigned i = 0; i < run->plan.site_count; i++) {
        const struct site *site = attempt->sites[i];
        if (site_has_finished(site) && !downloads_await(attempt->downloads, i))
            continue;
        /* A site that is heard through the others is running, and may be reached before it ends. */
        if (site_seconds_unreached(site) <= seconds
            || (!run->state->sites[i].done && overlay_silence(run->overlay, i) <= seconds))
            return nullptr;
        found = site;
    }
    return found;
}

static double verdict_seconds(const struct attempt *attempt)
{
    for (size_t i = 0; i < attempt->run.plan.site_count; i++)
        if (attempt->run.plan.sites[i].kind != SITE_AGENT
            && site_seconds_unreached(attempt->sites[i]))
            return SSH_VERDICT_SECONDS;
    return VERDICT_SECONDS;
}

double outage_patience(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;
    const struct site *unreached = outage_find(attempt, 0);

    /* Only the user can mend a refused login. Leave it to their next command, which has their
     * terminal and ssh agent. */
    if (unreached && site_refuses_login(unreached))
        return 0;
    if (run_is_cancelled(run) || run->plan.attempt < run->plan.retries)
        return LONG_PATIENCE_SECONDS;
    for (size_t i = 0; i < run->plan.site_count; i++)
        if (run->plan.site_count == 1 || site_seconds_unreached(attempt->sites[i]) == 0)
            return run->plan.lease + verdict_seconds(attempt);
    /* Several sites rarely fail at once, so it is most likely this host that is off the network. */
    return LEASES_WHEN_ALONE * run->plan.lease;
}

const struct site *outage_find_lagging(const struct attempt *attempt)
{
    const struct run *run = &attempt->run;

    for (unsigned site = 0; site < run->plan.site_count; site++)
        if (!job_state_site_is_over(run->state, site)
            && overlay_lag(run->overlay, site) > run->plan.lease + OVERLAY_LAG_NOISE)
            return attempt->sites[site];
    return nullptr;
}
