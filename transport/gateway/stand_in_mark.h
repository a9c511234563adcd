/* Part of the contract between a rank's library and its helper: see RANK_LEFTOVERS_VARIABLE. */
#ifndef TRANSPORT_GATEWAY_STAND_IN_MARK_H
#define TRANSPORT_GATEWAY_STAND_IN_MARK_H

/* The target of a link with this in its name goes only if it is a socket or an empty folder. Such
 * names sort in the order of their making, and the last is removed first. */
#define RANK_STAND_IN_MARK "stand-in-"

#endif
