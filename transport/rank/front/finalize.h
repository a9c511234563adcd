/* The end of MPI, in every job.
 *
 * MPICH 4.0 closes its endpoints, which needs the peers to answer, and then waits in a barrier in
 * which it answers nobody; over TCP that often hangs. Instead the ranks meet first, moving messages
 * while they wait for the last of them, and then drop their endpoints without telling the peers. */
#ifndef TRANSPORT_RANK_FRONT_FINALIZE_H
#define TRANSPORT_RANK_FRONT_FINALIZE_H

/* Return once every rank has called this. Later calls do nothing, until MPI has been started
 * again. */
void finalize_meet(void);

#endif
