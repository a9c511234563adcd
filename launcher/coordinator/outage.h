/* How long the coordinator waits for sites that it cannot reach, once the job is running.
 *
 * The coordinator never fails such a job, since this host may be the one that is cut off. Only the
 * sites judge each other's silence. In the end the coordinator stops waiting, and leaves the job to
 * be recovered. */
#ifndef LAUNCHER_COORDINATOR_OUTAGE_H
#define LAUNCHER_COORDINATOR_OUTAGE_H

#include "launcher/coordinator/attempt.h"

/* Returns one of the awaited sites if all have been out of reach for over `seconds`; else nullptr.
 */
const struct site *outage_find(const struct attempt *attempt, double seconds);

/* The seconds after which to stop waiting. */
double outage_patience(const struct attempt *attempt);

/* A site whose heartbeats come, but whose events have not for a whole lease; or nullptr. */
const struct site *outage_find_lagging(const struct attempt *attempt);

#endif
