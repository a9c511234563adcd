#include "transport/rank/collectives/cost.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { KIB = 1 << 10, MIB = 1 << 20, WAN = 20000 };

static void small_data_crosses_a_wan_once(void **state)
{
    (void)state;
    for (enum task task = TASK_SPREAD; task <= TASK_PREFIX; task++) {
        for (int sites = 2; sites <= 64; sites++)
            assert_int_equal(cost_among_sites(task, sites, 8 * KIB, WAN), SHAPE_DIRECT);
    }
}

static void large_data_spares_the_busiest_link(void **state)
{
    (void)state;
    assert_int_equal(cost_among_sites(TASK_SPREAD, 8, 4 * MIB, WAN), SHAPE_TREE);
    assert_int_equal(cost_among_sites(TASK_SPREAD, 8, 64 * MIB, WAN), SHAPE_RING);
    assert_int_equal(cost_among_sites(TASK_ALLREDUCE, 8, 64 * MIB, WAN), SHAPE_SLICED);
}

/* The sizes and numbers of sites with which t0500 means to reach these shapes. */
static void near_sites_take_several_steps(void **state)
{
    (void)state;
    assert_int_equal(cost_among_sites(TASK_ALLGATHER, 4, 0, 0), SHAPE_DOUBLING);
    assert_int_equal(cost_among_sites(TASK_ALLGATHER, 6, 0, 0), SHAPE_DISSEMINATION);
    assert_int_equal(cost_among_sites(TASK_ALLREDUCE, 6, KIB, 0), SHAPE_DOUBLING);
    assert_int_equal(cost_among_sites(TASK_REDUCE, 6, KIB, 0), SHAPE_TREE);
    assert_int_equal(cost_among_sites(TASK_ALLREDUCE, 5, 1300000, 0), SHAPE_SLICED);
    assert_int_equal(cost_among_sites(TASK_REDUCE, 3, 8000000, WAN), SHAPE_RING);
}

static void the_round_trip_never_regroups_a_reduction(void **state)
{
    (void)state;
    for (int sites = 2; sites < 20; sites++) {
        for (size_t bytes = 1; bytes < (size_t)1 << 40; bytes *= 3) {
            assert_int_equal(cost_among_sites(TASK_REDUCE, sites, bytes, 0) == SHAPE_RING,
                             cost_among_sites(TASK_REDUCE, sites, bytes, 300000) == SHAPE_RING);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_data_crosses_a_wan_once),
        cmocka_unit_test(large_data_spares_the_busiest_link),
        cmocka_unit_test(near_sites_take_several_steps),
        cmocka_unit_test(the_round_trip_never_regroups_a_reduction),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
