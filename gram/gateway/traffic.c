#include "gram/gateway/traffic.h"

#include "common/util/memory.h"

#include <sys/param.h>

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
    for (unsigned member = 0; member <= PLAN_LAUNCHER(plan); member++) {
        struct link_figures link = link_figures(overlay_link(overlay, member));
        if (link.bytes || (link.streams && member != PLAN_LAUNCHER(plan)))
            *ARRAY_APPEND(done->links, done->link_count) = (struct link_use){
                member, link.round_trip_us, link.streams, link.bytes, link.wire_bytes};
    }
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

void traffic_trace_route(const struct overlay *overlay, const struct plan *plan, unsigned from,
                         struct gateway_stall *stall)
{
    int *first_hop = xcalloc(plan->site_count + 1, sizeof *first_hop);

    while (stall->through_count < plan->site_count) {
        topology_find_routes(overlay_topology(overlay), from, first_hop);
        if (first_hop[stall->site] == TOPOLOGY_NO_PATH
            || first_hop[stall->site] == (int)stall->site)
            break;
        from = (unsigned)first_hop[stall->site];
        ARRAY_APPEND(stall->through, stall->through_count)->value = from;
    }
    free(first_hop);
}

/* The submit host may be far from all sites, so it counts only if there is no other way. */
unsigned traffic_round_trip(struct overlay *overlay, const struct plan *plan)
{
    unsigned longest = 0;

    for (unsigned site = 0; site < plan->site_count; site++)
        longest = MAX(longest, link_round_trip(overlay_link(overlay, site)));
    return longest ? longest : 2 * link_round_trip(overlay_link(overlay, PLAN_LAUNCHER(plan)));
}

/* Links that were busy at once have each found only their share, and those that took turns have
 * each found the whole. So their rates cannot be added, but what they delivered can. */
void traffic_measure_uplink(struct overlay *overlay, const struct plan *plan,
                            struct uplink_meter *meter)
{
    uint64_t fastest = 0, delivered = 0;

    for (unsigned member = 0; member <= PLAN_LAUNCHER(plan); member++) {
        const struct link *link = overlay_link(overlay, member);
        fastest = MAX(fastest, link_figures(link).rate);
        delivered += link_delivered(link);
    }
    uint64_t in_last_second = delivered - MIN(meter->delivered, delivered);
    *meter = (struct uplink_meter){delivered, fastest ? MAX(fastest, in_last_second) : 0};
}
