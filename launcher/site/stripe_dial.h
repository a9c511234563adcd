/* One attempt to make a wide connection to a job's manager: a stripe (common/io/stripe.h) of TLS
 * connections with the launcher's key, which pass through no other process at the site. */
#ifndef LAUNCHER_SITE_STRIPE_DIAL_H
#define LAUNCHER_SITE_STRIPE_DIAL_H

#include "transport/overlay/psk_connect.h"

enum { STRIPE_DIAL_LANES = 8 };

/* If every lane connects, `made` is given the stripe. If not, nothing more happens. */
struct stripe_dial *stripe_dial_start(struct event_base *loop, struct psk_target target,
                                      void (*made)(void *context, struct channel *stripe),
                                      void *context);

/* A stripe that was given to `made` stays open. Accepts NULL. */
void stripe_dial_destroy(struct stripe_dial *stripe_dial);

#endif
