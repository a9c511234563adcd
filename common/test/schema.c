#include "common/util/schema.h"

#include "common/test/unit.h"
#include "common/util/json.h"

struct run {
    unsigned node;
    size_t count;
};
static TUPLE(run, FIELD(run, node), FIELD(run, count));

struct order {
    char *path, *note;
    int code;
    long site;
    double grace;
    bool gentle;
    struct strv arguments;
    struct run *runs;
    size_t run_count;
};
static SCHEMA(order, FIELD(order, path), OPTIONAL_TEXT(order, note), FIELD(order, code),
              OPTIONAL_NUMBER(order, site, -1), OPTIONAL(order, grace), OPTIONAL(order, gentle),
              OPTIONAL(order, arguments), OPTIONAL_ARRAY(order, runs, run_count, run));

static void assert_encodes(const struct order *order, const char *expected)
{
    json_t *json = ENCODE(order, order);
    char *text = json_print(json);

    assert_string_equal(text, expected);
    free(text);
    json_decref(json);
}

static int decode(const char *text, struct order *order, struct error *err)
{
    json_t *json = json_loads(text, 0, nullptr);
    int result = DECODE(order, json, order, err);

    json_decref(json);
    return result;
}

TEST(a_message_comes_out_as_it_went_in)
{
    static const char text[] = "{\"path\":{\"hex\":\"FF\"},\"note\":\"n\",\"code\":-3,\"site\":0,"
                               "\"grace\":0.5,\"gentle\":true,\"arguments\":[\"a\",\"\"],"
                               "\"runs\":[[1,2],[3,4],[5,6]]}";
    struct order order;
    struct error err;

    assert_int_equal(decode(text, &order, &err), 0);
    assert_string_equal(order.path, "\xff");
    assert_int_equal(order.runs[2].count, 6);
    assert_encodes(&order, text);
    CLEAR(order, &order);
}

TEST(optional_fields_are_left_out_and_unknown_ones_ignored)
{
    struct order order;
    struct error err;

    assert_int_equal(decode("{\"path\":\"p\",\"code\":0,\"note\":null,\"later\":1}", &order, &err),
                     0);
    assert_int_equal(order.site, -1);
    assert_encodes(&order, "{\"path\":\"p\",\"code\":0}");
    CLEAR(order, &order);
}

TEST(a_missing_or_mistyped_field_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"[]", "\"order\" is malformed"},
        {"{\"path\":\"p\",\"cod\":1}", "lacks \"code\""},
        {"{\"path\":null,\"code\":1}", "lacks \"path\""},
        {"{\"path\":7,\"code\":1}", "malformed \"path\""},
        {"{\"path\":\"p\",\"code\":\"1\"}", "malformed \"code\""},
        {"{\"path\":\"p\",\"code\":4294967296}", "malformed \"code\""},
        {"{\"path\":\"p\",\"code\":1,\"gentle\":1}", "malformed \"gentle\""},
        {"{\"path\":\"p\",\"code\":1,\"arguments\":[\"a\",2]}", "malformed \"arguments\""},
        {"{\"path\":\"p\",\"code\":1,\"runs\":3}", "malformed \"runs\""},
        {"{\"path\":\"p\",\"code\":1,\"runs\":[[1,2],[-1,2]]}", "malformed \"node\""},
        {"{\"path\":\"p\",\"code\":1,\"runs\":[[1,-2]]}", "malformed \"count\""},
        {"{\"path\":\"p\",\"code\":1,\"runs\":[[1]]}", "lacks \"count\""},
    };
    struct order order;
    struct error err;

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(decode(cases[i][0], &order, &err), -1);
        assert_contains(err.text, cases[i][1]);
        assert_null(order.path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_comes_out_as_it_went_in),
        cmocka_unit_test(optional_fields_are_left_out_and_unknown_ones_ignored),
        cmocka_unit_test(a_missing_or_mistyped_field_is_refused_by_name),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
