/* The monitor's side of gram/keeper.h. It admits a session's jobs within the site's limits, and
 * writes their audit lines. What it hears comes from the user's processes, and is not trusted. */
#ifndef GRAM_GATEKEEPER_CLERK_H
#define GRAM_GATEKEEPER_CLERK_H

#include "gram/gatekeeper/gate.h"
#include "proxy/gsi.h"

struct clerk_start {
    const struct gate *gate;
    const struct gsi_user *user;
    const char *account;
    int keeper;
    int doorman, seat; /* the seat is closed when the doorman hangs up */
};

/* Serve until the session and all its job managers have ended. */
void clerk_run(const struct clerk_start *start);

#endif
