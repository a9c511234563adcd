/* What a site has sent to the others, and by which way. */
#ifndef GRAM_GATEWAY_TRAFFIC_H
#define GRAM_GATEWAY_TRAFFIC_H

#include "gram/gateway_protocol.h"
#include "protocol/plan.h"
#include "transport/overlay/overlay.h"

/* Fill in the event's relays and links, for CLEAR(). */
void traffic_tally(struct overlay *overlay, const struct plan *plan, struct event_done *done);

/* List the relays for the sites that are not yet marked in `is_told`, and mark them. */
void traffic_list_new_relays(const struct overlay *overlay, const struct plan *plan, bool *is_told,
                             struct event_relaying *event);

/* Fill in the relays of the present route from the site `from` to the stalled one. */
void traffic_trace_route(const struct overlay *overlay, const struct plan *plan, unsigned from,
                         struct gateway_stall *stall);

/* The longest round trip to another site, in microseconds, or 0 if none is known. */
unsigned traffic_round_trip(struct overlay *overlay, const struct plan *plan);

/* Estimates how fast the site can send. Start with all zeros. */
struct uplink_meter {
    uint64_t delivered;
    uint64_t bytes_per_second; /* 0 until some link has been the limit */
};

/* Call once a second. */
void traffic_measure_uplink(struct overlay *overlay, const struct plan *plan,
                            struct uplink_meter *meter);

#endif
