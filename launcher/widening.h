/* One attempt to make a wide connection to a job's manager: a braid (common/braid.h) of TLS
 * connections with the launcher's key, which pass through no other process at the site. */
#ifndef LAUNCHER_WIDENING_H
#define LAUNCHER_WIDENING_H

#include "transport/call.h"

enum { WIDENING_STRANDS = 8 };

/* If every call gets through, `made` is given the braid. If not, nothing more happens. */
struct widening *widening_start(struct event_base *loop, struct call_target target,
                                void (*made)(void *context, struct channel *braid), void *context);

/* Leaves a braid that was handed over alone. Accepts NULL. */
void widening_destroy(struct widening *widening);

#endif
