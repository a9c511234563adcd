/* The gateway: one process for a job at a site, beside its manager. It is the site's member of the
 * overlay, and holds the links and the ranks' sockets. It never touches a disk. */
#ifndef GRAM_GATEWAY_GATEWAY_PROCESS_H
#define GRAM_GATEWAY_GATEWAY_PROCESS_H

#include "gram/gateway/gateway_setup.h"

/* Returns once the manager has gone, and what it sent last has been passed on. */
void gateway_process_run(const struct gateway_setup *setup);

#endif
