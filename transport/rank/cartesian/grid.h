/* A Cartesian grid, whose cells are numbered as MPI numbers its ranks: the last axis runs fastest.
 */
#ifndef TRANSPORT_RANK_CARTESIAN_GRID_H
#define TRANSPORT_RANK_CARTESIAN_GRID_H

/* Axes of length 1 are left out, so each one at least doubles the cells. */
enum { GRID_AXES_MAX = 31, GRID_NO_CELL = -1 };

struct grid {
    int cells, axis_count;
    struct axis {
        int length, stride;
        bool periodic;
    } axes[GRID_AXES_MAX];
};

/* From the arguments of MPI_Cart_create. Returns false if they are invalid, or give more than
 * `cells_max` cells. */
bool grid_describe(struct grid *grid, int ndims, const int *dims, const int *periods,
                   int cells_max);

static inline int grid_coordinate(const struct grid *grid, int cell, int axis)
{
    return cell / grid->axes[axis].stride % grid->axes[axis].length;
}

/* The neighbour one step up the axis, or GRID_NO_CELL. */
int grid_next(const struct grid *grid, int cell, int axis);

/* How many links join cells of different sites. A ring of two cells has two links. */
long grid_cut(const struct grid *grid, const int *site_at);

#endif
