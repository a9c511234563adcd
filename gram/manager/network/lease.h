/* What a manager makes of the silence of the other sites and of the launcher. */
#ifndef GRAM_MANAGER_NETWORK_LEASE_H
#define GRAM_MANAGER_NETWORK_LEASE_H

#include "gram/manager/site_job.h"
#include "transport/overlay/overlay.h"

/* Whether it has been heard so lately that its reading should pace the ranks. */
bool lease_launcher_is_near(const struct site_job *job, const struct overlay *overlay);

/* It has been silent for too long to be waited for, or the job never had one. */
bool lease_launcher_is_gone(const struct site_job *job, const struct overlay *overlay);

/* Call once a second. Fails the job if a member that it needs has been silent for too long. */
void lease_tick(const struct site_job *job, const struct overlay *overlay, bool ranks_run);

#endif
