/* Keeps a link to one other site open, and widens it when it carries bulk data. */
#ifndef TRANSPORT_OVERLAY_DIALER_H
#define TRANSPORT_OVERLAY_DIALER_H

#include "transport/overlay/link.h"
#include "transport/overlay/psk_connect.h"

/* `width` is the most streams for a path that loses nothing; loss may take many times as many.
 * Both sites can dial, since either may be the one that can be reached; the one that is not `eager`
 * gives the other a head start. The key and the link must outlive the dialer. */
struct dialer *dialer_create(struct event_base *loop, const struct psk_target *target,
                             struct link *link, bool eager, unsigned width);

/* Call when the link has changed. */
void dialer_review(struct dialer *dialer);

/* Accepts nullptr. */
void dialer_destroy(struct dialer *dialer);

#endif
