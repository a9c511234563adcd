/* What a site has sent to the others, and by which way. */
#ifndef GRAM_GATEWAY_TRAFFIC_H
#define GRAM_GATEWAY_TRAFFIC_H

#include "protocol/event.h"
#include "protocol/plan.h"
#include "transport/overlay/overlay.h"

/* Fill in the event's relays, for CLEAR(). */
void traffic_tally(struct overlay *overlay, const struct plan *plan, struct event_done *done);

/* The same for the sites that are not yet marked in `is_told`, and mark them. */
void traffic_list_new_relays(const struct overlay *overlay, const struct plan *plan, bool *is_told,
                             struct event_relaying *event);

#endif
