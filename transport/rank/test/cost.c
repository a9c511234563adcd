#include "transport/rank/collectives/cost.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { KIB = 1 << 10, MIB = 1 << 20, GIGABIT = 122000 };
static const struct wan WAN = {.round_trip_us = 20000}, NEAR = {};

static void small_data_crosses_a_wan_once(void **)
{
    for (enum task task = TASK_SPREAD; task <= TASK_PREFIX; task++) {
        for (int sites = 2; sites <= 64; sites++)
            assert_int_equal(cost_among_sites(task, sites, 8 * KIB, WAN), SHAPE_DIRECT);
    }
}

static void large_data_spares_the_busiest_link(void **)
{
    assert_int_equal(cost_among_sites(TASK_SPREAD, 8, 4 * MIB, WAN), SHAPE_TREE);
    assert_int_equal(cost_among_sites(TASK_SPREAD, 8, 64 * MIB, WAN), SHAPE_RING);
    assert_int_equal(cost_among_sites(TASK_ALLREDUCE, 8, 64 * MIB, WAN), SHAPE_SLICED);
}

/* The sizes and numbers of sites with which t0500 means to reach these shapes. */
static void near_sites_take_several_steps(void **)
{
    assert_int_equal(cost_among_sites(TASK_ALLGATHER, 4, 0, NEAR), SHAPE_DOUBLING);
    assert_int_equal(cost_among_sites(TASK_ALLGATHER, 6, 0, NEAR), SHAPE_DISSEMINATION);
    assert_int_equal(cost_among_sites(TASK_ALLREDUCE, 6, KIB, NEAR), SHAPE_DOUBLING);
    assert_int_equal(cost_among_sites(TASK_REDUCE, 6, KIB, NEAR), SHAPE_TREE);
    assert_int_equal(cost_among_sites(TASK_ALLREDUCE, 5, 1300000, NEAR), SHAPE_SLICED);
    assert_int_equal(cost_among_sites(TASK_REDUCE, 3, 8000000, WAN), SHAPE_RING);
}

static void a_slow_link_is_spared_bytes_and_a_fast_one_crossings(void **)
{
    const enum task tasks[] = {TASK_BROADCAST, TASK_ALLREDUCE};

    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(cost_among_sites(tasks[i], 4, MIB, WAN), SHAPE_DIRECT);
        assert_int_equal(cost_among_sites(tasks[i], 4, MIB, (struct wan){20000, GIGABIT}),
                         SHAPE_SLICED);
        assert_int_equal(cost_among_sites(tasks[i], 4, MIB, (struct wan){200000, GIGABIT}),
                         SHAPE_DIRECT);
        assert_int_equal(cost_among_sites(tasks[i], 4, 4 * MIB, (struct wan){20000, 100 * GIGABIT}),
                         SHAPE_DIRECT);
    }
}

static void no_measurement_regroups_a_reduction(void **)
{
    const struct wan others[] = {{300000, 0}, {0, 1}, {20000, GIGABIT}, {300000, UINT32_MAX}};

    for (int sites = 2; sites < 20; sites++)
        for (size_t bytes = 1; bytes < (size_t)1 << 40; bytes *= 3)
            for (size_t i = 0; i < sizeof others / sizeof *others; i++)
                assert_int_equal(cost_among_sites(TASK_REDUCE, sites, bytes, NEAR) == SHAPE_RING,
                                 cost_among_sites(TASK_REDUCE, sites, bytes, others[i])
                                     == SHAPE_RING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_data_crosses_a_wan_once),
        cmocka_unit_test(large_data_spares_the_busiest_link),
        cmocka_unit_test(near_sites_take_several_steps),
        cmocka_unit_test(a_slow_link_is_spared_bytes_and_a_fast_one_crossings),
        cmocka_unit_test(no_measurement_regroups_a_reduction),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
