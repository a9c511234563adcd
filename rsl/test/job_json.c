#include "common/test/unit.h"
#include "common/util/json.h"
#include "rsl/job.h"

TEST(paths_on_the_submit_host_do_not_travel)
{
    struct location log = {PLACE_SUBMIT, "/secret/log"};
    struct transfer transfer = {.far = {PLACE_SUBMIT, "/secret/data"}, .near = "near"};
    struct subjob subjob = {
        .count = 2,
        .executable = {PLACE_SUBMIT, "/secret/app"},
        .input = {PLACE_SUBMIT, "/secret/input"},
        .stdout_to = &log,
        .stdout_count = 1,
        .inputs = &transfer,
        .input_count = 1,
        .outputs = &transfer,
        .output_count = 1,
    };
    struct subjob copy;
    struct error err;
    json_t *json = subjob_to_json(&subjob);
    char *text = json_print(json);

    assert_null(strstr(text, "secret"));
    assert_int_equal(subjob_from_json(json, &copy, &err), 0);
    assert_string_equal(copy.executable.path, "app");
    assert_int_equal(copy.inputs[0].far.place, PLACE_SUBMIT);
    assert_string_equal(copy.inputs[0].near, "near");
    subjob_clear(&copy);
    json_decref(json);
    free(text);
}

TEST(each_bad_member_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"colour", "1"},
        {"count", "0"},
        {"count", "-1"},
        {"count", "1048577"},
        {"count", "\"1\""},
        {"count", "1.5"},
        {"label", "null"},
        {"label", "{\"hex\": \"4100\"}"},
        {"start", "\"soon\""},
        {"independent", "1"},
        {"wall_time", "1e10"},
        {"memory_per_rank", "-1"},
        {"bind_to", "\"CORE\""},
        {"arguments", "\"a\""},
        {"arguments", "[\"a\", 1]"},
        {"environment", "[\"NAME\"]"},
        {"environment", "[\"=value\"]"},
        {"executable", "{\"place\": \"submit\", \"path\": \"../app\"}"},
        {"executable", "{\"place\": \"submit\", \"path\": \"..\"}"},
        {"executable", "{\"place\": \"site\"}"},
        {"stdin", "{\"place\": \"submit\", \"path\": \"/etc/passwd\"}"},
        {"stdout", "[{\"place\": \"none\"}]"},
        {"inputs", "[{\"far\": {\"place\": \"submit\"}}]"},
        {"outputs", "[{\"far\": {\"place\": \"submit\"}, \"near\": \"a\", \"more\": 1}]"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *json =
            json_pack("{si s{ss ss}}", "count", 1, "executable", "place", "site", "path", "/a");
        struct subjob subjob;
        struct error err;
        assert_int_equal(json_object_set_new(json, cases[i][0],
                                             json_loads(cases[i][1], JSON_DECODE_ANY, nullptr)),
                         0);
        assert_int_equal(subjob_from_json(json, &subjob, &err), -1);
        assert_contains(err.text, cases[i][0]);
        assert_null(subjob.executable.path);
        json_decref(json);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_on_the_submit_host_do_not_travel),
        cmocka_unit_test(each_bad_member_is_refused_by_name),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
