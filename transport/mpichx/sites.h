/* The sites of a communicator's ranks. Unlike transport/rank/collectives/site_map.h, this needs
 * nothing to have been prepared at the start of MPI, so it serves any job, and programs that use
 * only sessions. */
#ifndef TRANSPORT_MPICHX_SITES_H
#define TRANSPORT_MPICHX_SITES_H

#include <mpi.h>

/* The keyvals. No handle of MPICH's looks like these, so it refuses to set, delete or free them. */
enum { KEYVAL_DEPTHS = 0x677210, KEYVAL_COLORS };

/* By rank of `comm`, the layout's number for its site; outside gridrun, 0. Takes no communication.
 * Returns an array of `*size` to free, or nullptr unless `comm` is an intracommunicator of
 * processes. An invalid handle goes to MPI's error handler; MPI_COMM_NULL does not. */
int *sites_of_ranks(MPI_Comm comm, int *size);

/* The same for a group. The process must be running under gridrun. */
int *sites_of_group(MPI_Group group, int *size);

#endif
