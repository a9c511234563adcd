/* The link: what the core has in place of UCX. It moves the carrier's messages within a site,
 * through the program's own MPI. MPICH uses it from one thread at a time. */
#ifndef TRANSPORT_RANK_CARRIER_LINK_H
#define TRANSPORT_RANK_CARRIER_LINK_H

#include "transport/rank/carrier/attach.h"
#include "transport/rank/ucx/ucx_symbols.h"

/* The longest header of an active message. */
enum { LINK_HEADER_MAX = 4096 };

/* Fill in `real`. The program's MPI is started when the carrier makes its context. */
void link_install(const struct vendor_calls *calls);

#endif
