#include "common/util/units.h"

#include "common/test/unit.h"
#include "common/util/backoff.h"

/* -1 if it is refused. */
static long read_time(const char *text, double bare_unit, double pair_unit)
{
    struct error err;
    double seconds;

    if (duration_parse_as(text, (struct duration_style){bare_unit, pair_unit, 0}, &seconds, &err)
        < 0)
        return -1;
    return (long)seconds;
}

TEST(every_style_takes_units_and_clock_times)
{
    static const struct {
        const char *text;
        long seconds;
    } times[] = {
        {"90s", 90},    {"1.5H", 5400},    {"1h30m", 5400},       {"2 days, 12 hours", 216000},
        {"1w", 604800}, {"1:00:00", 3600}, {"100:00:01", 360001}, {"2-03:04:05", 183845}};

    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_int_equal(read_time(times[i].text, 1, 0), times[i].seconds);
        assert_int_equal(read_time(times[i].text, 0, 60), times[i].seconds);
    }
}

TEST(a_bare_number_and_two_fields_mean_what_the_style_says)
{
    assert_int_equal(read_time("30", 1, 0), 30);
    assert_int_equal(read_time("30", 60, 0), 1800);
    assert_int_equal(read_time("30", 0, 60), -1);
    assert_int_equal(read_time("1:30", 1, 0), -1);
    assert_int_equal(read_time("1:30", 0, 1), 90);
    assert_int_equal(read_time("1:30", 0, 60), 5400);
}

TEST(what_is_no_time_is_refused)
{
    static const char *const texts[] = {
        "",      "h",     "-1",       "1e3",      "0x10",    "1h30",
        "1x",    ":",     "1:",       "1::1",     "1:61:00", "1:2:3:4",
        "1-2",   "1-2:3", "-1:00:00", "1:00:00s", "inf",     "99999999999999999999999:00:00",
        "40000d"};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(read_time(texts[i], 1, 1), -1);
}

TEST(pauses_double_up_to_the_longest_and_differ)
{
    struct backoff backoff = BACKOFF_RETRY(1, 8);
    double last = 0;
    int repeats = 0;

    for (long round = 0, nominal = 1000; round < 100;
         round++, nominal = nominal < 8000 ? 2 * nominal : nominal) {
        double pause = backoff_next(&backoff);
        assert_in_range(1000 * pause, nominal * 8 / 10 - 1, nominal * 12 / 10);
        if (pause == last)
            repeats++;
        last = pause;
    }
    assert_in_range(repeats, 0, 5);
    backoff_reset(&backoff);
    assert_in_range(1000 * backoff_next(&backoff), 799, 1200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_style_takes_units_and_clock_times),
        cmocka_unit_test(a_bare_number_and_two_fields_mean_what_the_style_says),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(pauses_double_up_to_the_longest_and_differ),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
