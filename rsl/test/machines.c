#include "rsl/machines.h"

#include "common/test/unit.h"

#include <stdio.h>

/* Checks the sub-jobs as "contact*count ...", and clears `machines`. */
static void assert_dealt(struct machines *machines, long ranks, long per_node, const char *expected)
{
    char text[256] = "";

    for (size_t length = 0; ranks > 0;) {
        const char *contact = nullptr;
        long count = machines_deal(machines, ranks, per_node, &contact, nullptr);
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s*%ld",
                                   length ? " " : "", contact, count);
        ranks -= count;
    }
    assert_string_equal(text, expected);
    machines_clear(machines);
}

static void assert_file_deals(const char *text, long ranks, long per_node, const char *expected)
{
    struct machines machines = {};
    struct error err;

    assert_int_equal(machines_parse_file(&(struct source){"m", text, nullptr}, &machines, &err), 0);
    assert_dealt(&machines, ranks, per_node, expected);
}

TEST(every_dialect_is_read)
{
    assert_file_deals("# sites\n\n\"a:2120/jm:/CN=A #1\" 2\n\tb\t3 # three\nc:4\nd SLOTS=5\ne\n",
                      15, 0, "a:2120/jm:/CN=A #1*2 b*3 c*4 d*5 e*1");
    assert_file_deals("[::1]:2\na/jm:3\nb:2120/jm:4\ngridrun://c:2120 5\n\"d:99\"", 15, 0,
                      "[::1]*2 a/jm*3 b:2120/jm*4 gridrun://c:2120*5 d:99*1");
}

TEST(the_file_wraps_around)
{
    assert_file_deals("a 10\nb 5", 17, 0, "a*10 b*5 a*2");
    assert_file_deals("a 10\nb 5", 3, 0, "a*3");
}

TEST(ranks_that_stay_at_a_site_are_one_subjob)
{
    assert_file_deals("a", 1000, 0, "a*1000");
    assert_file_deals("a\na\nb\na", 8, 0, "a*2 b*1 a*3 b*1 a*1");
}

TEST(ranks_per_node_stands_in_for_a_missing_count)
{
    assert_file_deals("a\nb 1", 5, 3, "a*3 b*1 a*1");
}

TEST(a_count_may_follow_an_ssh_service_but_not_its_host)
{
    assert_file_deals("ssh://a/slurm:4\nssh://u@b:22/slurm:2\nssh://c:2222\nhere:2000", 8, 0,
                      "ssh://a/slurm*4 ssh://u@b:22/slurm*2 ssh://c:2222*1 here*1");
}

TEST(open_mpi_s_most_slots_count_only_where_no_slots_are_given)
{
    assert_file_deals("a slots=2 max_slots=4\nb max-slots=3\nc cpu=2", 7, 0, "a*2 b*3 c*2");
}

TEST(with_ranks_per_node_a_repeated_name_counts_once)
{
    assert_file_deals("a\na\nb\nb", 4, 2, "a*2 b*2");
}

TEST(earlier_local_sites_take_the_remainder)
{
    struct machines machines = {};

    machines_add_local(&machines, 3, 8);
    assert_dealt(&machines, 8, 0, "local0*3 local1*3 local2*2");
    machines_add_local(&machines, 3, 2);
    assert_dealt(&machines, 2, 0, "local0*1 local1*1");
}

TEST(a_bad_line_is_refused_with_its_place)
{
    static const char *const cases[][2] = {
        {"# none\n", "m names no site"},
        {"a\nb:2119",
         "m:2:1: 2119 after a host is a count of ranks; if it is a port, write gridrun://b:2119"},
        {"a:2119:4", "m:1:1: \"a:2119:4\" could mean several things"},
        {"me@a", "write ssh://me@a"},
        {"a 0", "m:1:3: the count"},
        {"a b", "m:1:3: the count"},
        {"a:2 3", "m:1:5: this site has a count already"},
        {"a:2 binding=core", "m:1:5: \"binding=core\" is not supported; use -bind-to"},
        {"a user = me", "\"user=me\" is not supported; set User"},
        {"\"a\nb\"", "m:1:1: this quoted contact never ends"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct machines machines = {};
        struct error err;
        assert_int_equal(
            machines_parse_file(&(struct source){"m", cases[i][0], nullptr}, &machines, &err), -1);
        assert_contains(err.text, cases[i][1]);
        machines_clear(&machines);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dialect_is_read),
        cmocka_unit_test(the_file_wraps_around),
        cmocka_unit_test(ranks_that_stay_at_a_site_are_one_subjob),
        cmocka_unit_test(ranks_per_node_stands_in_for_a_missing_count),
        cmocka_unit_test(a_count_may_follow_an_ssh_service_but_not_its_host),
        cmocka_unit_test(open_mpi_s_most_slots_count_only_where_no_slots_are_given),
        cmocka_unit_test(with_ranks_per_node_a_repeated_name_counts_once),
        cmocka_unit_test(earlier_local_sites_take_the_remainder),
        cmocka_unit_test(a_bad_line_is_refused_with_its_place),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
