/* Matching routed messages with receives.
 *
 * A tag does not tell which route its message will take. So a receive that finds no routed message
 * waiting is posted twice: here, and in the site's own network. A routed message gets it by
 * vendor_withdraw(). MPI orders only the messages of one sender, and those all take one route. */
#ifndef TRANSPORT_RANK_CORE_MATCH_H
#define TRANSPORT_RANK_CORE_MATCH_H

#include "transport/rank/core/arrival.h"

/* Find a receive for a new message, or keep the message for one. Unless the caller `holds` the
 * mailbox, that waits for the holder's next match_unseen(). Both are called under the gateway lock.
 */
void match_arrival(struct mailbox *mailbox, struct arrival *arrival, bool holds);
void match_unseen(struct mailbox *mailbox);

/* The rest is for the holder. The oldest message with this tag that has no receive, or NULL. With
 * `take` it is the caller's to give to arrival_match(). */
struct arrival *match_probe(struct mailbox *mailbox, uint64_t tag, uint64_t mask, bool take);

/* Let routed messages find a receive that has its tag and mask; stop that, if they still can. */
void match_post(struct request *receive);
void match_unpost(struct request *receive);

#endif
