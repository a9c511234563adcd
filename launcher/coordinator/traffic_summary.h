/* What -v says of a job's MPI traffic when it has ended. */
#ifndef LAUNCHER_COORDINATOR_TRAFFIC_SUMMARY_H
#define LAUNCHER_COORDINATOR_TRAFFIC_SUMMARY_H

#include "launcher/coordinator/attempt.h"

/* Print the totals by route, and the pairs that sent most between sites. */
void traffic_summary_say(struct attempt *attempt);

/* With -v, say that site `from` has begun to send by way of others. */
void traffic_summary_trace_relaying(struct run *run, unsigned from,
                                    const struct event_relaying *event);

#endif
