#include "gram/gateway/traffic.h"

#include "common/util/memory.h"

void traffic_tally(struct overlay *overlay, const struct plan *plan, struct event_done *done)
{
    for (unsigned site = 0; site < plan->site_count; site++) {
        const struct overlay_detour *detour = overlay_detour(overlay, site);
        if (!detour->bytes)
            continue;
        struct relayed *relayed = ARRAY_APPEND(done->relays, done->relay_count);
        *relayed = (struct relayed){.site = site, .bytes = detour->bytes};
        for (unsigned member = 0; member <= PLAN_LAUNCHER(plan); member++)
            if (detour->through[member])
                ARRAY_APPEND(relayed->through, relayed->through_count)->value = member;
    }
}
