/* Docker and libvirt give every node a bridge with the same address, which leads to no other node.
 * UCX before 1.16 and Open MPI's TCP transport try to reach other ranks through it, and fail. */
#ifndef GRAM_NODE_BRIDGES_H
#define GRAM_NODE_BRIDGES_H

#include "common/util/strv.h"

/* If this node has such a bridge, add the variables that keep those two off it, unless the user or
 * the site has chosen their interfaces. `mpi_library` is the program's, or nullptr if unknown. */
void bridges_avoid(struct strv *environment, const char *mpi_library);

#endif
