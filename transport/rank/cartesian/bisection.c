#include "transport/rank/cartesian/bisection.h"

#include "transport/rank/heap.h"

#include <limits.h>

enum { FROM_CORNER = -1 };
enum side { OUTSIDE, NEAR, FAR };

/* A cell, and when a sweep reaches it. */
struct spot {
    int layer, shell, face, cell;
};

struct region {
    struct spot *spots;
    int size;
};

struct bisection_work {
    const struct grid *grid;
    int *site_at;
    unsigned char *side_at; /* enum side; all OUTSIDE, except during count_cut() */
};

static int compare_spots(const void *first, const void *second)
{
    const struct spot *a = first, *b = second;

    if (a->layer != b->layer)
        return a->layer - b->layer;
    if (a->shell != b->shell)
        return a->shell - b->shell;
    return a->face != b->face ? a->face - b->face : a->cell - b->cell;
}

static void find_corner(const struct grid *grid, struct region region, int *corner)
{
    for (int axis = 0; axis < grid->axis_count; axis++) {
        corner[axis] = INT_MAX;
        for (int i = 0; i < region.size; i++) {
            int coordinate = grid_coordinate(grid, region.spots[i].cell, axis);
            if (coordinate < corner[axis])
                corner[axis] = coordinate;
        }
    }
}

/* Order the cells so that any first few of them are compact: layer by layer up the axis `along`,
 * and within a layer as a cube that grows from the corner, one face at a time. With FROM_CORNER the
 * whole region is one layer, which suits a small site beside a large one. */
static void sweep(const struct grid *grid, struct region region, int along)
{
    int corner[GRID_AXES_MAX];

    find_corner(grid, region, corner);
    for (int i = 0; i < region.size; i++) {
        struct spot spot = {.cell = region.spots[i].cell};
        for (int axis = 0; axis < grid->axis_count; axis++) {
            int offset = grid_coordinate(grid, spot.cell, axis) - corner[axis];
            if (axis == along) {
                spot.layer = offset;
            } else if (offset >= spot.shell) {
                spot.shell = offset;
                spot.face = axis;
            }
        }
        region.spots[i] = spot;
    }
    qsort(region.spots, region.size, sizeof *region.spots, compare_spots);
}

/* The links between the region's first `near` cells and its others. */
static long count_cut(const struct bisection_work *work, struct region region, int near)
{
    unsigned char *side_at = work->side_at;
    long cut = 0;

    for (int i = 0; i < region.size; i++)
        side_at[region.spots[i].cell] = i < near ? NEAR : FAR;
    for (int i = 0; i < region.size; i++) {
        for (int axis = 0, cell = region.spots[i].cell; axis < work->grid->axis_count; axis++) {
            int next = grid_next(work->grid, cell, axis);
            cut +=
                next != GRID_NO_CELL && side_at[next] != OUTSIDE && side_at[next] != side_at[cell];
        }
    }
    for (int i = 0; i < region.size; i++)
        side_at[region.spots[i].cell] = OUTSIDE;
    return cut;
}

struct half {
    struct share *shares;
    int count, cells;
};

/* Order the region for its cheapest cut into these halves. Returns the one that comes first. */
static int choose_cut(const struct bisection_work *work, struct region region,
                      const struct half halves[2])
{
    int best_axis = FROM_CORNER, best_half = 0;
    long best_cut = LONG_MAX;

    /* A tie goes to a flat cut, whose parts are easier to cut again. */
    for (int axis = work->grid->axis_count - 1; axis >= FROM_CORNER; axis--) {
        sweep(work->grid, region, axis);
        for (int half = 0; half < 2; half++) {
            long cut = count_cut(work, region, halves[half].cells);
            if (cut < best_cut) {
                best_cut = cut;
                best_axis = axis;
                best_half = half;
            }
        }
    }
    sweep(work->grid, region, best_axis);
    return best_half;
}

static void divide(const struct bisection_work *work, struct region region,
                   const struct share *shares, int count)
{
    if (count == 1) {
        for (int i = 0; i < region.size; i++)
            work->site_at[region.spots[i].cell] = shares->site;
        return;
    }
    struct share *room = heap_zeroed(count, 2 * sizeof *room);
    struct half halves[2] = {{.shares = room}, {.shares = room + count}};
    for (int i = 0; i < count; i++) {
        struct half *lighter = &halves[halves[1].cells < halves[0].cells];
        lighter->shares[lighter->count++] = shares[i];
        lighter->cells += shares[i].cells;
    }
    int first = choose_cut(work, region, halves);
    const struct half *near = &halves[first], *far = &halves[!first];
    divide(work, (struct region){region.spots, near->cells}, near->shares, near->count);
    divide(work, (struct region){region.spots + near->cells, far->cells}, far->shares, far->count);
    free(room);
}

void bisection_place(const struct grid *grid, const struct share *shares, int count, int *site_at)
{
    struct bisection_work work = {grid, site_at, heap_zeroed(grid->cells, 1)};
    struct region whole = {heap_zeroed(grid->cells, sizeof *whole.spots), grid->cells};

    for (int cell = 0; cell < grid->cells; cell++)
        whole.spots[cell].cell = cell;
    divide(&work, whole, shares, count);
    free(whole.spots);
    free(work.side_at);
}
