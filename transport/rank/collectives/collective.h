/* The collective operations, for communicators that span sites. */
#ifndef TRANSPORT_RANK_COLLECTIVES_COLLECTIVE_H
#define TRANSPORT_RANK_COLLECTIVES_COLLECTIVE_H

/* Called by every rank once MPI has started. Until then all collectives are left to the MPI
 * library, whichever it is, and none of their arguments is read. */
void collective_start(void);

#endif
