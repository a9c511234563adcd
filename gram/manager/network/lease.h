/* What a manager makes of the silence of the other sites and of the launcher. */
#ifndef GRAM_MANAGER_NETWORK_LEASE_H
#define GRAM_MANAGER_NETWORK_LEASE_H

#include "gram/manager/life.h"

/* It has been silent for too long to be waited for, or the job never had one. */
bool lease_launcher_is_gone(const struct manager *manager);

/* Call once a second. Fails the job if a member that it needs has been silent for too long. */
void lease_tick(struct manager *manager, enum phase phase);

#endif
