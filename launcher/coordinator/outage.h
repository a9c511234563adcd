/* How long the coordinator waits for sites that it cannot reach, once the job is running.
 *
 * It never fails such a job itself: it may be this host that is cut off, and then the job goes on.
 * Sites judge each other's silence. But it does stop waiting, and leaves the job to be recovered.
 */
#ifndef LAUNCHER_COORDINATOR_OUTAGE_H
#define LAUNCHER_COORDINATOR_OUTAGE_H

#include "launcher/coordinator/attempt.h"

/* If every site that is still waited for has been out of reach for more than `seconds`, one of
 * them; otherwise NULL. */
const struct site *outage_find(const struct attempt *attempt, double seconds);

/* The seconds after which to stop waiting. */
double outage_patience(const struct attempt *attempt);

#endif
