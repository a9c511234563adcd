/* Sharing a grid among sites of any sizes, by cutting it in two again and again. */
#ifndef TRANSPORT_RANK_CARTESIAN_BISECTION_H
#define TRANSPORT_RANK_CARTESIAN_BISECTION_H

#include "transport/rank/cartesian/grid.h"

struct share {
    int site, cells;
};

/* Fill in `site_at`, by cell. The shares come largest first, none is empty, and together they have
 * as many cells as the grid. */
void bisection_place(const struct grid *grid, const struct share *shares, int count, int *site_at);

#endif
