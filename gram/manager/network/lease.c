#include "gram/manager/network/lease.h"

#include "common/json.h"
#include "gass/spool.h"

/* After this long without a word from the launcher, its reading no longer paces the ranks. */
enum { DETACH_SECONDS = 10 };

bool lease_launcher_is_gone(const struct manager *manager)
{
    unsigned launcher = PLAN_LAUNCHER(manager->plan);
    /* One that gave up while its submission was on the way will never know of us. */
    bool expected = !manager->plan->throwaway && overlay_has_heard_from(manager->overlay, launcher);

    return manager->start.submission->unattended
           || overlay_silence(manager->overlay, launcher)
                  > (expected ? manager->plan->lease : DETACH_SECONDS);
}

static void declare_lost(struct manager *manager, unsigned site)
{
    json_t *event = event_failure(REASON_NETWORK, EXIT_GRIDRUN, "site %s: %s",
                                  job_state_site_name(manager->state, site),
                                  job_state_describe_loss(manager->state).text);

    json_object_set_new(event, "lost", json_integer(site));
    manager_emit(manager, event);
}

/* A site that has done its part stays for ours, and fails the job if it loses us. So if we hear
 * nobody at all, the job has failed without us. */
static bool is_cut_off(const struct manager *manager)
{
    bool is_awaited = false;

    for (unsigned site = 0; site < manager->plan->site_count; site++) {
        if (site == manager->site)
            continue;
        if (overlay_silence(manager->overlay, site) <= manager->plan->lease)
            return false;
        is_awaited |= job_state_site_takes_part(manager->state, site);
    }
    return is_awaited && lease_launcher_is_gone(manager);
}

void lease_tick(struct manager *manager, enum phase phase)
{
    const struct plan *plan = manager->plan;

    for (unsigned site = 0; manager->state->release && site < plan->site_count; site++)
        if (!job_state_site_is_over(manager->state, site)
            && overlay_silence(manager->overlay, site) > plan->lease)
            declare_lost(manager, site);
    if (lease_launcher_is_gone(manager) && phase < DONE && !manager->start.submission->unattended
        && (!manager->state->release || plan->throwaway))
        manager_fail(manager, REASON_NETWORK, EXIT_GRIDRUN, "it lost touch with gridrun");
    if (phase == RUNNING && is_cut_off(manager))
        manager_fail(manager, REASON_NETWORK, EXIT_GRIDRUN,
                     "it lost touch with gridrun and with every other site");
    if (phase == RUNNING)
        spool_pace_writers(manager->output,
                           overlay_silence(manager->overlay, PLAN_LAUNCHER(plan)) < DETACH_SECONDS);
}
