#include "transport/rank/cartesian/grid.h"

bool grid_describe(struct grid *grid, int ndims, const int *dims, const int *periods, int cells_max)
{
    *grid = (struct grid){.cells = 1};
    if (ndims < 0 || (ndims > 0 && (!dims || !periods)))
        return false;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 1 || dims[i] > cells_max / grid->cells)
            return false;
        grid->cells *= dims[i];
        if (dims[i] > 1)
            grid->axes[grid->axis_count++] =
                (struct axis){.length = dims[i], .periodic = periods[i] != 0};
    }
    for (int axis = 0, stride = grid->cells; axis < grid->axis_count; axis++) {
        stride /= grid->axes[axis].length;
        grid->axes[axis].stride = stride;
    }
    return true;
}

int grid_next(const struct grid *grid, int cell, int axis)
{
    const struct axis *along = &grid->axes[axis];

    if (grid_coordinate(grid, cell, axis) < along->length - 1)
        return cell + along->stride;
    return along->periodic ? cell - (along->length - 1) * along->stride : GRID_NO_CELL;
}

long grid_cut(const struct grid *grid, const int *site_at)
{
    long cut = 0;

    for (int cell = 0; cell < grid->cells; cell++) {
        for (int axis = 0; axis < grid->axis_count; axis++) {
            int next = grid_next(grid, cell, axis);
            if (next != GRID_NO_CELL && site_at[next] != site_at[cell])
                cut++;
        }
    }
    return cut;
}
