#include "rsl/template.h"

#include "common/test/unit.h"

static char *site[] = {"HOME=/home/$(HOME)", "EMPTY=", nullptr};
static const struct strv variables = {site, 2};

static void assert_expands(const char *template, const char *expected)
{
    struct error err;
    char *text = template_expand(template, &variables, &err);

    assert_non_null(text);
    assert_string_equal(text, expected);
    free(text);
}

TEST(variables_are_filled_in_once)
{
    assert_expands("$(HOME)/a$(EMPTY)b", "/home/$(HOME)/ab");
    assert_expands("$$(HOME) $$$(EMPTY) $x $(open $", "$(HOME) $ $x $(open $");
}

TEST(an_undefined_variable_is_named)
{
    struct error err;

    assert_null(template_expand("a$(NOPE)b", &variables, &err));
    assert_contains(err.text, "$(NOPE)");
}

TEST(quoted_text_expands_to_itself)
{
    static const char alphabet[] = {'$', '$', '(', ')', 'a'};

    for (int round = 0; round < 5000; round++) {
        char text[10] = "";
        for (size_t i = random_below(sizeof text); i-- > 0;)
            text[i] = RANDOM_OF(alphabet);
        char *template = template_quote(text);
        assert_expands(template, text);
        free(template);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_are_filled_in_once),
        cmocka_unit_test(an_undefined_variable_is_named),
        cmocka_unit_test(quoted_text_expands_to_itself),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
