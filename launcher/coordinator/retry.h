/* --retries: whether an attempt that has ended is followed by another, and what that one inherits.
 */
#ifndef LAUNCHER_COORDINATOR_RETRY_H
#define LAUNCHER_COORDINATOR_RETRY_H

#include "launcher/coordinator/attempt.h"

/* Whether the job has retries left, and its failure is one that they are for. If something else is
 * in the way, that is reported as a loss, and the answer is no. */
bool retry_is_due(struct attempt *attempt);

/* Whether the user has cancelled the job, however late in the attempt. */
bool retry_is_cancelled(const struct attempt *attempt);

/* The seconds to wait first. */
double retry_pause(const struct attempt *attempt);

/* Tell the user how the attempt ended, and that there will be another. */
void retry_announce(struct attempt *attempt);

/* Whether the job needs a proxy and has no valid one. If so, the attempt says why. */
bool retry_awaits_proxy(struct attempt *attempt);

/* Add the attempt to the run's earlier ones, and say what the next one starts with. */
struct handover retry_hand_over(struct attempt *attempt);

#endif
