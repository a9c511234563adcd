#include "transport/rank/cartesian/grid_placement.h"

#include "common/test/unit.h"

#include <limits.h>

enum { DIMS_MAX = 5, SITES_MAX = 16, RANKS_MAX = 4096 };

struct problem {
    int ndims, dims[DIMS_MAX], periods[DIMS_MAX];
    int size, site_of[RANKS_MAX];
};

static int count_cells(const struct problem *problem)
{
    int cells = 1;

    for (int i = 0; i < problem->ndims; i++)
        cells *= problem->dims[i];
    return cells;
}

/* Counted line by line, apart from the code under test. */
static long cut_of(const struct problem *problem, const int *site_at)
{
    int cells = count_cells(problem);
    long cut = 0;

    for (int i = problem->ndims - 1, step = 1; i >= 0; step *= problem->dims[i--]) {
        int length = problem->dims[i];
        for (int start = 0; length > 1 && step > 0 && start < cells; start++) {
            for (int k = 0; start / step % length == 0 && k < length - !problem->periods[i]; k++)
                cut += site_at[start + k * step] != site_at[start + (k + 1) % length * step];
        }
    }
    return cut;
}

/* Checks what every placement promises, and returns its cut. */
static long place(const struct problem *problem)
{
    int site_at[RANKS_MAX], last_cell[SITES_MAX], placed = 0;
    long given = cut_of(problem, problem->site_of);
    struct grid grid;

    assert_true(
        grid_describe(&grid, problem->ndims, problem->dims, problem->periods, problem->size));
    int *cell_of = placement_find(&grid, problem->site_of, problem->size);
    if (!cell_of)
        return given;
    memset(site_at, -1, sizeof site_at);
    memset(last_cell, -1, sizeof last_cell);
    for (int rank = 0; rank < problem->size; rank++) {
        int site = problem->site_of[rank], cell = cell_of[rank];
        if (cell == PLACEMENT_LEFT_OUT) {
            last_cell[site] = INT_MAX;
            continue;
        }
        assert_in_range(cell, 0, count_cells(problem) - 1);
        assert_true(site_at[cell] == -1 && cell > last_cell[site]);
        site_at[cell] = site;
        last_cell[site] = cell;
        placed++;
    }
    assert_int_equal(placed, count_cells(problem));
    int *again = placement_find(&grid, problem->site_of, problem->size);
    assert_memory_equal(cell_of, again, problem->size * sizeof *again);
    free(again);
    free(cell_of);
    assert_true(cut_of(problem, site_at) < given);
    return cut_of(problem, site_at);
}

#define LIST(...) ((const int[]){__VA_ARGS__, 0})

/* For sites whose ranks are consecutive. */
static long place_blocks(const int *dims, bool periodic, const int *site_sizes)
{
    struct problem problem = {};

    for (; dims[problem.ndims]; problem.ndims++) {
        problem.dims[problem.ndims] = dims[problem.ndims];
        problem.periods[problem.ndims] = periodic;
    }
    for (int site = 0; site_sizes[site]; site++) {
        for (int i = 0; i < site_sizes[site]; i++)
            problem.site_of[problem.size++] = site;
    }
    return place(&problem);
}

/* Sites of uneven sizes, in blocks or mixed. */
static void make_random(struct problem *problem, int cells_max, int sites_max, int spare_max)
{
    do {
        problem->ndims = (int)random_below(DIMS_MAX + 1);
        for (int i = 0; i < problem->ndims; i++) {
            problem->dims[i] = 1 + (int)random_below(8);
            problem->periods[i] = (int)random_below(2);
        }
    } while (count_cells(problem) > cells_max);
    problem->size = count_cells(problem) + (int)(random_below(2) * random_below(spare_max + 1));
    size_t sites = 1 + random_below(sites_max);
    size_t run = random_below(2) ? 1 : 1 + problem->size / sites;
    for (int rank = 0; rank < problem->size; rank++)
        problem->site_of[rank] =
            rank && random_below(run) ? problem->site_of[rank - 1] : (int)random_below(sites);
}

/* Tries every way to fill the cells from `cell` on with the ranks that are `left` at each site. */
static long least_cut(const struct problem *problem, int *site_at, int cell, int *left)
{
    long least = LONG_MAX;

    if (cell == count_cells(problem))
        return cut_of(problem, site_at);
    for (int site = 0; site < SITES_MAX; site++) {
        if (!left[site])
            continue;
        site_at[cell] = site;
        left[site]--;
        long cut = least_cut(problem, site_at, cell + 1, left);
        left[site]++;
        least = cut < least ? cut : least;
    }
    return least;
}

TEST(any_grid_is_filled_once_and_never_worse_than_in_the_given_order)
{
    struct problem problem = {};
    int improved = 0;

    for (int i = 0; i < 2000; i++) {
        make_random(&problem, 300, SITES_MAX, 40);
        improved += place(&problem) < cut_of(&problem, problem.site_of);
    }
    assert_true(improved > 500);
}

TEST(small_grids_come_close_to_the_best_of_all_placements)
{
    struct problem problem = {};
    long found = 0, least = 0;

    for (int i = 0; i < 1000; i++) {
        int site_at[12] = {}, left[SITES_MAX] = {};
        make_random(&problem, COUNT_OF(site_at), 3, 3);
        for (int rank = 0; rank < problem.size; rank++)
            left[problem.site_of[rank]]++;
        found += place(&problem);
        least += least_cut(&problem, site_at, 0, left);
    }
    print_message("cut %ld links where %ld is the least\n", found, least);
    assert_in_range(found, least, least + least / 20);
}

TEST(a_long_grid_is_cut_across)
{
    assert_int_equal(place_blocks(LIST(2, 8), false, LIST(8, 8)), 2);
    assert_int_equal(place_blocks(LIST(4, 1, 16), true, LIST(32, 32)), 8);
    assert_int_equal(place_blocks(LIST(4, 16), false, LIST(12, 32, 20)), 8);
}

TEST(equal_sites_get_blocks)
{
    assert_int_equal(place_blocks(LIST(6, 6), false, LIST(4, 4, 4, 4, 4, 4, 4, 4, 4)), 24);
    assert_int_equal(
        place_blocks(LIST(16, 16, 16), false, LIST(512, 512, 512, 512, 512, 512, 512, 512)),
        3 * 16 * 16);
}

TEST(a_small_site_gets_a_corner)
{
    assert_int_equal(place_blocks(LIST(16, 16), false, LIST(240, 16)), 8);
    assert_int_equal(place_blocks(LIST(8, 8, 8), false, LIST(27, 485)), 27);
}

TEST(a_grid_with_ranks_to_spare_uses_few_sites)
{
    assert_int_equal(place_blocks(LIST(2, 2), true, LIST(2, 4)), 0);
    assert_int_equal(place_blocks(LIST(4, 4), false, LIST(3, 10, 10)), 4);
}

TEST(invalid_and_oversized_grids_are_refused)
{
    struct grid grid;

    assert_true(grid_describe(&grid, 2, LIST(2, 3), LIST(0, 0), 6));
    assert_false(grid_describe(&grid, 2, LIST(2, 3), LIST(0, 0), 5));
    assert_false(grid_describe(&grid, 2, LIST(2, 0), LIST(0, 0), 6));
    assert_false(grid_describe(&grid, 2, LIST(-2, -3), LIST(0, 0), 6));
    assert_false(grid_describe(&grid, 2, LIST(65536, 65536), LIST(0, 0), INT_MAX));
    assert_false(grid_describe(&grid, -1, LIST(2), LIST(0), 6));
    assert_false(grid_describe(&grid, 1, LIST(2), nullptr, 6));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_grid_is_filled_once_and_never_worse_than_in_the_given_order),
        cmocka_unit_test(small_grids_come_close_to_the_best_of_all_placements),
        cmocka_unit_test(a_long_grid_is_cut_across),
        cmocka_unit_test(equal_sites_get_blocks),
        cmocka_unit_test(a_small_site_gets_a_corner),
        cmocka_unit_test(a_grid_with_ranks_to_spare_uses_few_sites),
        cmocka_unit_test(invalid_and_oversized_grids_are_refused),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
