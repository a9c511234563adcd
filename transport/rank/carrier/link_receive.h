/* The receiving half of the link: matching as UCX does it, and active messages. */
#ifndef TRANSPORT_RANK_CARRIER_LINK_RECEIVE_H
#define TRANSPORT_RANK_CARRIER_LINK_RECEIVE_H

#include "transport/rank/carrier/link_request.h"
#include "transport/rank/ucx/ucx_symbols.h"

/* Put the receiving functions into `functions`. */
void link_receive_install(struct real_functions *functions);

/* Prepare for a site of `size` ranks. */
void link_receive_start(int size);

/* Take a message that this rank sends to itself. If the envelope lacks the `body`, then the
 * send's transfer lasts until that has been received. */
void link_receive_own(const struct envelope *envelope, const char *body, struct link_request *send);

#endif
