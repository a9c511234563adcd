#include "transport/rank/cartesian/grid_placement.h"

#include "transport/rank/cartesian/bisection.h"
#include "transport/rank/heap.h"

#include <string.h>

struct search {
    const struct grid *grid;
    int *trial, *best; /* by cell: its site */
    long best_cut;
};

/* Blocks of one shape: how many lie along each axis, and the links between them. */
struct tiling {
    int parts[GRID_AXES_MAX];
    long cut;
};

static void keep_if_better(struct search *search)
{
    long cut = grid_cut(search->grid, search->trial);

    if (cut < search->best_cut) {
        search->best_cut = cut;
        memcpy(search->best, search->trial, search->grid->cells * sizeof *search->best);
    }
}

/* Try each way to make `count` blocks along the axes from `axis` on. */
static void find_tiling(const struct grid *grid, int axis, int count, struct tiling so_far,
                        struct tiling *best)
{
    if (so_far.cut >= best->cut)
        return;
    if (axis == grid->axis_count) {
        if (count == 1)
            *best = so_far;
        return;
    }
    const struct axis *along = &grid->axes[axis];
    for (int parts = 1; parts <= count && parts <= along->length; parts++) {
        if (count % parts || along->length % parts)
            continue;
        struct tiling next = so_far;
        next.parts[axis] = parts;
        next.cut +=
            (long)(grid->cells / along->length) * (parts - 1 + (along->periodic && parts > 1));
        find_tiling(grid, axis + 1, count / parts, next, best);
    }
}

/* For equal shares. Bisection looks only one cut ahead, and would miss three blocks by three. */
static void try_tiling(struct search *search, const struct share *shares, int count)
{
    const struct grid *grid = search->grid;
    struct tiling tiling = {.cut = search->best_cut};

    find_tiling(grid, 0, count, (struct tiling){}, &tiling);
    if (tiling.cut == search->best_cut)
        return;
    for (int cell = 0; cell < grid->cells; cell++) {
        int block = 0;
        for (int axis = 0; axis < grid->axis_count; axis++)
            block = block * tiling.parts[axis]
                    + grid_coordinate(grid, cell, axis)
                          / (grid->axes[axis].length / tiling.parts[axis]);
        search->trial[cell] = shares[block].site;
    }
    keep_if_better(search);
}

static void try_shares(struct search *search, const struct share *shares, int count)
{
    if (shares[0].cells == shares[count - 1].cells)
        try_tiling(search, shares, count);
    bisection_place(search->grid, shares, count, search->trial);
    keep_if_better(search);
}

/* Take `total` cells from the shares, as evenly as their sizes allow. They come largest first, and
 * stay in that order. */
static void even_out(struct share *shares, int count, int total)
{
    for (int i = count - 1; i >= 0; i--) {
        if (shares[i].cells > total / (i + 1))
            shares[i].cells = total / (i + 1);
        total -= shares[i].cells;
    }
}

/* Use as few sites as fill the grid. Their spare ranks are taken off the smallest, or evenly. */
static void try_largest_sites(struct search *search, struct share *sites)
{
    int count = 0, spare = -search->grid->cells;

    while (spare < 0)
        spare += sites[count++].cells;
    sites[count - 1].cells -= spare;
    try_shares(search, sites, count);
    if (!spare)
        return;
    sites[count - 1].cells += spare;
    even_out(sites, count, search->grid->cells);
    try_shares(search, sites, count);
}

static int larger_first(const void *first, const void *second)
{
    const struct share *a = first, *b = second;

    return a->cells != b->cells ? b->cells - a->cells : a->site - b->site;
}

static struct share *list_sites(const int *site_of, int size, int site_count)
{
    struct share *sites = heap_zeroed(site_count, sizeof *sites);

    for (int site = 0; site < site_count; site++)
        sites[site].site = site;
    for (int rank = 0; rank < size; rank++)
        sites[site_of[rank]].cells++;
    qsort(sites, site_count, sizeof *sites, larger_first);
    return sites;
}

/* Each site's ranks take its cells in order, so those of one node stay close. */
static int *deal_cells(const int *site_at, int cells, const int *site_of, int size, int site_count)
{
    int *cell_of = heap_zeroed(size, sizeof *cell_of);
    int *first_free = heap_zeroed(site_count, sizeof *first_free);
    int *next_free = heap_zeroed(cells, sizeof *next_free); /* by cell: the next of its site */

    for (int site = 0; site < site_count; site++)
        first_free[site] = PLACEMENT_LEFT_OUT;
    for (int cell = cells - 1; cell >= 0; cell--) {
        next_free[cell] = first_free[site_at[cell]];
        first_free[site_at[cell]] = cell;
    }
    for (int rank = 0; rank < size; rank++) {
        cell_of[rank] = first_free[site_of[rank]];
        if (cell_of[rank] != PLACEMENT_LEFT_OUT)
            first_free[site_of[rank]] = next_free[cell_of[rank]];
    }
    free(next_free);
    free(first_free);
    return cell_of;
}

int *placement_find(const struct grid *grid, const int *site_of, int size)
{
    long given_cut = grid_cut(grid, site_of);
    int site_count = 0, *cell_of = nullptr;

    if (given_cut == 0)
        return nullptr;
    for (int rank = 0; rank < size; rank++) {
        if (site_of[rank] >= site_count)
            site_count = site_of[rank] + 1;
    }
    struct share *sites = list_sites(site_of, size, site_count);
    struct search search = {grid, heap_zeroed(grid->cells, sizeof(int)),
                            heap_zeroed(grid->cells, sizeof(int)), given_cut};
    try_largest_sites(&search, sites);
    if (search.best_cut < given_cut)
        cell_of = deal_cells(search.best, grid->cells, site_of, size, site_count);
    free(search.best);
    free(search.trial);
    free(sites);
    return cell_of;
}
