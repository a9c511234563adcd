/* What a site has sent to the others, and by which way. */
#ifndef GRAM_GATEWAY_TRAFFIC_H
#define GRAM_GATEWAY_TRAFFIC_H

#include "protocol/event.h"
#include "protocol/plan.h"
#include "transport/overlay/overlay.h"

/* Fill in the event's relays, for CLEAR(). */
void traffic_tally(struct overlay *overlay, const struct plan *plan, struct event_done *done);

#endif
