/* Deciding when another site or the launcher has been silent for too long. The heartbeats
 * themselves are in transport/overlay/overlay.c. */
#ifndef GRAM_MANAGER_NETWORK_LEASE_H
#define GRAM_MANAGER_NETWORK_LEASE_H

#include "gram/manager/site_job.h"

/* True if the launcher was heard in the last 10 s. While it is, a slow reader of the output slows
 * the ranks. */
bool lease_launcher_is_near(const struct site_job *job);

/* True if the launcher has been silent for too long to wait for, or the job never had one. */
bool lease_launcher_is_gone(const struct site_job *job);

/* Call once a second. Fails the job if a member that it needs has been silent for too long, and
 * releases a queued job whose launcher is away. `has_all`: the site needs nothing more from the
 * launcher to start. */
void lease_tick(const struct site_job *job, bool ranks_run, bool has_all);

/* Fail the job, naming the path, unless the other site has ended its part. */
void lease_hear_stall(const struct site_job *job, const struct gateway_stall *stall);

#endif
