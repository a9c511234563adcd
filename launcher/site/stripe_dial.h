/* One attempt to make a wide connection to a job's manager: a stripe (common/io/stripe.h) of TLS
 * connections with the launcher's key, which pass through no other process at the site. */
#ifndef LAUNCHER_SITE_STRIPE_DIAL_H
#define LAUNCHER_SITE_STRIPE_DIAL_H

#include "common/io/trunk.h"
#include "transport/overlay/psk_connect.h"

enum { STRIPE_DIAL_LANES = TRUNK_LANES_FIRST };

/* If all the first lanes connect, `made` is given the stripe. If not, nothing more happens. The
 * stripe then gets as many lanes as it asks for, up to `lanes_max`, so the dial must be destroyed
 * along with it. `target.host` must outlive the dial. */
struct stripe_dial *stripe_dial_start(struct event_base *loop, struct psk_target target,
                                      size_t lanes_max,
                                      void (*made)(void *context, struct channel *stripe),
                                      void *context);

/* A stripe that was given to `made` stays open. Accepts nullptr. */
void stripe_dial_destroy(struct stripe_dial *stripe_dial);

#endif
