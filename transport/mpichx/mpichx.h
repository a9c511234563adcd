/* How the ranks of an MPI job are spread over sites. Link with -lmpichx; see mpichx(3). */
#ifndef MPICHX_H
#define MPICHX_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Two ranks have the same colour at a level if they are in one... */
#define MPICHX_WAN_LEVEL 0  /* job */
#define MPICHX_LAN_LEVEL 1  /* LAN */
#define MPICHX_HOST_LEVEL 2 /* site */
#define MPICHX_VMPI_LEVEL 3 /* site, and talk through its own MPI */

/* Keyvals for MPI_Comm_get_attr() and MPI_Attr_get(), on any intracommunicator. The arrays belong
 * to the communicator, and last until it is freed. */

/* An `int *`, by rank: its number of levels. That is 4, or 3 if all messages go over TCP. */
extern int MPICHX_TOPOLOGY_DEPTHS;

/* An `int **`, by rank and level. Colours count from 0, in the order of their lowest ranks. */
extern int MPICHX_TOPOLOGY_COLORS;

/* For MPI_Comm_split_type(): a communicator for each site. */
#define MPICHX_COMM_TYPE_SITE 0x677201

#ifdef __cplusplus
}
#endif

#endif
