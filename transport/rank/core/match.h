/* Matching routed messages with receives.
 *
 * A tag does not tell which route its message will take. So a receive that finds no routed message
 * waiting is posted twice: here, and in the site's own network. A routed message claims the receive
 * with vendor_withdraw(). MPI orders only the messages of one sender, and those all take one
 * route. */
#ifndef TRANSPORT_RANK_CORE_MATCH_H
#define TRANSPORT_RANK_CORE_MATCH_H

#include "transport/rank/core/arrival.h"

/* Match a new message with a posted receive, or keep it for a later one. If the caller is not the
 * mailbox's holder (`holds` is false), only queue it for match_unseen(). Call it under the gateway
 * lock. */
void match_arrival(struct mailbox *mailbox, struct arrival *arrival, bool holds);

/* For the holder, under the gateway lock: match the messages that other threads have queued. */
void match_unseen(struct mailbox *mailbox);

/* Only the holder may call this and the functions below. Returns the oldest unmatched message with
 * this tag, or nullptr. With `take` the message is removed, and the caller must give it to
 * arrival_match(). */
struct arrival *match_probe(struct mailbox *mailbox, uint64_t tag, uint64_t mask, bool take);

/* Add a receive, with its tag and mask set, to the mailbox's posted list. */
void match_post(struct request *receive);

/* Remove the receive from that list, if it is still there. */
void match_unpost(struct request *receive);

#endif
