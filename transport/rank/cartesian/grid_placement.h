/* Placing ranks on a grid so that few neighbours are at different sites. */
#ifndef TRANSPORT_RANK_CARTESIAN_GRID_PLACEMENT_H
#define TRANSPORT_RANK_CARTESIAN_GRID_PLACEMENT_H

#include "transport/rank/cartesian/grid.h"

enum { PLACEMENT_LEFT_OUT = -1 };

/* `site_of` gives the sites, numbered from 0, of `size` ranks; there must be at least as many ranks
 * as cells. Returns each rank's cell, in an array to free, or nullptr if nothing was found with a
 * smaller cut than that of rank r in cell r. The ranks of a site keep their order, and any that are
 * left out are its last. The result depends on the arguments alone. */
int *placement_find(const struct grid *grid, const int *site_of, int size);

#endif
