/* Reads frames from the gateway, and hands each to the part that it concerns. */
#ifndef TRANSPORT_RANK_CORE_INBOUND_H
#define TRANSPORT_RANK_CORE_INBOUND_H

#include "transport/rank/core/rank_request.h"

/* Read until the socket is empty or something of `held`'s has finished. For that mailbox's holder,
 * under the gateway lock. Returns whether anything was read. */
bool inbound_read(struct mailbox *held);

#endif
