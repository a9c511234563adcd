#include "gram/gateway/traffic.h"

#include "common/util/memory.h"

static struct relayed describe_detour(const struct overlay *overlay, const struct plan *plan,
                                      unsigned site)
{
    const struct overlay_detour *detour = overlay_detour(overlay, site);
    struct relayed relayed = {.site = site, .bytes = detour->bytes};

    for (unsigned member = 0; member <= PLAN_LAUNCHER(plan); member++)
        if (detour->through[member])
            ARRAY_APPEND(relayed.through, relayed.through_count)->value = member;
    return relayed;
}

void traffic_tally(struct overlay *overlay, const struct plan *plan, struct event_done *done)
{
    for (unsigned site = 0; site < plan->site_count; site++)
        if (overlay_detour(overlay, site)->bytes)
            *ARRAY_APPEND(done->relays, done->relay_count) = describe_detour(overlay, plan, site);
}

void traffic_list_new_relays(const struct overlay *overlay, const struct plan *plan, bool *is_told,
                             struct event_relaying *event)
{
    for (unsigned site = 0; site < plan->site_count; site++) {
        if (is_told[site] || !overlay_detour(overlay, site)->bytes)
            continue;
        is_told[site] = true;
        *ARRAY_APPEND(event->relays, event->relay_count) = describe_detour(overlay, plan, site);
    }
}
