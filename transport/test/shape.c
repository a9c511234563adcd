#include "transport/overlay/shape.h"

#include "common/test/unit.h"
#include "transport/overlay/measures.h"

static const char *const names[] = {"full",  "star", "line", "ring",    "tree",         "fat-tree",
                                    "torus", "cube", "pm2i", "shuffle", "chordal-ring", "omega"};

static const struct shape *find(const char *name, unsigned count)
{
    struct error err;
    const struct shape *shape = shape_find(name, count, &err);

    assert_non_null(shape);
    return shape;
}

/* With the launcher, which is linked to every site. */
static struct topology *build(const char *name, unsigned count)
{
    struct topology *topology = topology_create(count + 1);

    for (unsigned a = 0; a <= count; a++)
        for (unsigned b = 0; b <= count; b++)
            if (a == count || b == count ? a != b
                                         : shape_streams(find(name, count), a, b, count) > 0)
                topology_set(topology, a, b, TOPOLOGY_UNMEASURED);
    return topology;
}

static struct measures measure(const char *name, unsigned count)
{
    struct topology *topology = build(name, count);
    struct measures measures = measures_take(topology, count);

    topology_destroy(topology);
    return measures;
}

static void expect(const char *name, unsigned count, unsigned degree, unsigned diameter,
                   unsigned bisection)
{
    struct measures got = measure(name, count);

    if (got.degree != degree || got.diameter != diameter || got.bisection != bisection)
        fail_msg("%s of %u has degree %u, diameter %u and bisection %u", name, count, got.degree,
                 got.diameter, got.bisection);
}

TEST(the_measures_are_those_of_the_textbook)
{
    for (unsigned n = 4; n <= 16; n++) {
        expect("full", n, n - 1, 1, n / 2 * ((n + 1) / 2));
        expect("star", n, n - 1, 2, n / 2);
        expect("line", n, 2, n - 1, 1);
        expect("ring", n, 2, n / 2, 2);
    }
    for (unsigned k = 3; k <= 4; k++) {
        expect("tree", (1U << k) - 1, 3, 2 * (k - 1), 1);
        expect("fat-tree", (1U << k) - 1, 3, 2 * (k - 1), 1);
        expect("cube", 1U << k, k, k, 1U << (k - 1));
    }
    expect("torus", 16, 4, 4, 8);
    for (unsigned k = 3; k <= 6; k++) {
        struct measures pm2i = measure("pm2i", 1U << k), shuffle = measure("shuffle", 1U << k);
        assert_int_equal(pm2i.degree, 2 * k - 1);
        assert_int_equal(pm2i.diameter, (k + 1) / 2);
        assert_int_equal(shuffle.degree, 3);
        assert_int_equal(shuffle.diameter, 2 * k - 1);
    }
}

TEST(a_chordal_ring_has_three_links_a_site_and_a_diameter_near_the_root_of_their_number)
{
    for (unsigned root = 3; root <= 10; root++)
        for (unsigned count = root * root; count <= root * root + 1; count++) {
            struct measures got = measure("chordal-ring", count);
            assert_int_equal(got.degree, 3);
            assert_int_equal(got.links, count + count / 2);
            assert_in_range(got.diameter, 2, root + 1);
        }
}

TEST(omega_reaches_any_site_in_as_many_hops_as_it_has_stages)
{
    for (unsigned k = 3; k <= 6; k++) {
        unsigned count = 1U << k;
        assert_int_equal(measure("omega", count).degree, 4);
        assert_int_equal(measure("omega", count).diameter, k);
        for (unsigned i = 1; i < count - 1; i++) {
            assert_true(shape_streams(find("omega", count), i, 2 * i % count, count));
            assert_true(shape_streams(find("omega", count), i, (2 * i + 1) % count, count));
        }
    }
}

TEST(on_a_bus_every_packet_goes_through_the_launcher)
{
    struct topology *topology = build("bus", 4);
    int first_hop[5];

    assert_int_equal(measure("bus", 4).links, 0);
    topology_find_routes(topology, 2, first_hop);
    assert_memory_equal(first_hop, ((int[]){4, 4, TOPOLOGY_NO_PATH, 4, 4}), sizeof first_hop);
    topology_destroy(topology);
}

TEST(a_large_graph_gets_an_estimate_that_is_never_too_low)
{
    struct measures torus = measure("torus", 64);

    assert_false(torus.bisection_is_exact);
    assert_in_range(torus.bisection, 16, 20);
    expect("ring", 50, 2, 25, 2);
    expect("cube", 64, 6, 6, 32);
    expect("full", 30, 29, 1, 225);
}

TEST(every_shape_joins_any_number_of_sites)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (unsigned count = 1; count <= 70; count += count == 14 ? 7 : 1)
            assert_true(measure(names[i], count).connected);
}

TEST(auto_is_the_mesh_for_few_sites_and_of_logarithmic_degree_for_many)
{
    assert_int_equal(measure("auto", SHAPE_MESH_MAX).diameter, 1);
    assert_in_range(measure("auto", 100).degree, 1, 2 * 7);
}

TEST(a_fat_tree_has_more_streams_toward_the_root)
{
    assert_int_equal(shape_streams(find("fat-tree", 15), 3, 7, 15), SHAPE_STREAMS);
    assert_int_equal(shape_streams(find("fat-tree", 15), 3, 1, 15), 2 * SHAPE_STREAMS);
    assert_int_equal(shape_streams(find("fat-tree", 15), 0, 1, 15), 4 * SHAPE_STREAMS);
    assert_int_equal(shape_streams(find("tree", 15), 0, 1, 15), SHAPE_STREAMS);
}

TEST(the_launcher_relays_only_where_sites_cannot)
{
    struct topology *topology = build("line", 6);
    int first_hop[7];

    topology_find_routes(topology, 0, first_hop);
    assert_int_equal(first_hop[5], 1);
    topology_set(topology, 2, 3, TOPOLOGY_UNLINKED);
    topology_find_routes(topology, 0, first_hop);
    assert_int_equal(first_hop[2], 1);
    assert_int_equal(first_hop[5], 6);
    topology_destroy(topology);
}

static void join(struct topology *topology, unsigned a, unsigned b, uint32_t milliseconds)
{
    topology_set(topology, a, b, 1000 * milliseconds);
    topology_set(topology, b, a, 1000 * milliseconds);
}

static int first_hop_between(const struct topology *topology, unsigned from, unsigned to)
{
    int first_hop[8];

    topology_find_routes(topology, from, first_hop);
    return first_hop[to];
}

TEST(of_two_relays_the_nearer_is_taken)
{
    struct topology *topology = topology_create(5);

    join(topology, 0, 1, 150);
    join(topology, 1, 3, 150);
    join(topology, 0, 2, 10);
    join(topology, 2, 3, 20);
    join(topology, 0, 4, 1);
    join(topology, 4, 3, 1);
    assert_int_equal(first_hop_between(topology, 0, 3), 2);
    assert_int_equal(first_hop_between(topology, 3, 0), 2);
    topology_destroy(topology);
}

TEST(a_direct_link_is_left_only_for_a_clear_and_measured_gain)
{
    struct topology *topology = topology_create(4);

    join(topology, 0, 1, 10);
    join(topology, 1, 2, 10);
    join(topology, 0, 2, 24);
    assert_int_equal(first_hop_between(topology, 0, 2), 2);
    join(topology, 0, 2, 60);
    assert_int_equal(first_hop_between(topology, 0, 2), 1);
    topology_set(topology, 1, 2, TOPOLOGY_UNMEASURED);
    assert_int_equal(first_hop_between(topology, 0, 2), 1);
    topology_set(topology, 2, 1, TOPOLOGY_UNMEASURED);
    assert_int_equal(first_hop_between(topology, 0, 2), 2);
    topology_destroy(topology);
}

TEST(members_that_disagree_on_round_trips_still_route_without_a_loop)
{
    enum { SITES = 7 };
    unsigned seed = 1;

    for (int trial = 0; trial < 200; trial++) {
        struct topology *topology = topology_create(SITES + 1);
        for (unsigned a = 0; a < SITES; a++)
            for (unsigned b = 0; b < SITES; b++)
                if (a != b)
                    topology_set(topology, a, b, 2 + (uint32_t)rand_r(&seed) % 200000);
        for (unsigned from = 1; from < SITES; from++)
            for (unsigned at = from, hops = 0; at != 0; hops++) {
                assert_true(hops < SITES);
                at = (unsigned)first_hop_between(topology, at, 0);
            }
        topology_destroy(topology);
    }
}

TEST(the_silence_of_sites_behind_a_silent_relay_is_laid_on_the_relay)
{
    struct topology *topology = topology_create(6);
    const bool heard[6] = {[3] = true};
    unsigned culprit[6];

    /* A line of five. Site 3 has dropped its links, and nobody has one to the launcher. */
    for (unsigned site = 0; site < 4; site++)
        join(topology, site, site + 1, 10);
    topology_set(topology, 3, 2, TOPOLOGY_UNLINKED);
    topology_set(topology, 3, 4, TOPOLOGY_UNLINKED);
    topology_find_culprits(topology, heard, culprit);
    assert_memory_equal(culprit, ((unsigned[]){2, 2, 2, 3, 4, 5}), sizeof culprit);
    topology_destroy(topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_measures_are_those_of_the_textbook),
        cmocka_unit_test(
            a_chordal_ring_has_three_links_a_site_and_a_diameter_near_the_root_of_their_number),
        cmocka_unit_test(omega_reaches_any_site_in_as_many_hops_as_it_has_stages),
        cmocka_unit_test(on_a_bus_every_packet_goes_through_the_launcher),
        cmocka_unit_test(a_large_graph_gets_an_estimate_that_is_never_too_low),
        cmocka_unit_test(every_shape_joins_any_number_of_sites),
        cmocka_unit_test(auto_is_the_mesh_for_few_sites_and_of_logarithmic_degree_for_many),
        cmocka_unit_test(a_fat_tree_has_more_streams_toward_the_root),
        cmocka_unit_test(the_launcher_relays_only_where_sites_cannot),
        cmocka_unit_test(of_two_relays_the_nearer_is_taken),
        cmocka_unit_test(a_direct_link_is_left_only_for_a_clear_and_measured_gain),
        cmocka_unit_test(members_that_disagree_on_round_trips_still_route_without_a_loop),
        cmocka_unit_test(the_silence_of_sites_behind_a_silent_relay_is_laid_on_the_relay),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
