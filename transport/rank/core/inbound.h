/* Reads frames from the gateway, and hands each to the part that it concerns. */
#ifndef TRANSPORT_RANK_CORE_INBOUND_H
#define TRANSPORT_RANK_CORE_INBOUND_H

#include "transport/rank/core/rank_request.h"

/* Read until the socket is empty, a request of the mailbox `held` has finished, or a few reads are
 * done. Only that mailbox's holder calls this, under the gateway lock. Returns whether anything was
 * read. */
bool inbound_read(struct mailbox *held);

#endif
