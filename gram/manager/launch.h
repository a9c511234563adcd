/* Getting a job's nodes from the back end, and starting a helper on each. */
#ifndef GRAM_MANAGER_LAUNCH_H
#define GRAM_MANAGER_LAUNCH_H

#include "gram/manager/slots.h"

/* Fill in the empty `allocation` with nodes and ranks. */
int launch_place(const struct manager *manager, struct allocation *allocation, struct error *err);

/* Start the helpers. Some may be running even if this fails. */
int launch_helpers(struct manager *manager, struct allocation *allocation, struct slots *slots,
                   struct error *err);

#endif
