#include "common/util/ini_file.h"

#include "common/util/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static struct error seen, failure;
static size_t last_length;

static int record(void *, const char *section, const char *key, const char *value,
                  struct error *err)
{
    if (strcmp(key, "refused") == 0)
        return error_set(err, "not this one");
    error_format(&seen, "%s<%s|%s|%s>", seen.text, section, key, value);
    last_length = strlen(value);
    return 0;
}

static int parse(const char *text)
{
    seen.text[0] = '\0';
    return ini_file_parse("f", text, record, nullptr, &failure);
}

static void assert_fails(const char *text, const char *start)
{
    assert_int_equal(parse(text), -1);
    assert_memory_equal(failure.text, start, strlen(start));
}

static void layout_and_comments_mean_nothing(void **)
{
    assert_int_equal(parse("a=1\n# c\n [ Site ] ; c\n\n  B = x y ; c\n\tc = p;q:r\nd = ; c\ne=5"),
                     0);
    assert_string_equal(seen.text, "<|a|1><Site|B|x y><Site|c|p;q:r><Site|d|><Site|e|5>");
}

static void the_first_fault_is_named_by_its_line(void **)
{
    assert_fails("a=1\n\nrefused=2\nb=3\n", "f:3: not this one");
    assert_string_equal(seen.text, "<|a|1>");
    assert_fails("[s]\nnonsense\nb=3\n", "f:2: cannot understand");
    assert_fails("[s\n", "f:1: this heading is not closed");
    assert_fails("[s] a=1\n", "f:1: text follows");
}

static void nothing_is_cut(void **)
{
    char *longest = xasprintf("a=%0*d\n", INI_FILE_MAX_LINE - 2, 0);
    char *too_long = xasprintf("a%s", longest);
    char *heading = xasprintf("[%0*d]", INI_FILE_MAX_SECTION + 1, 0);

    assert_int_equal(parse(longest), 0);
    assert_int_equal(last_length, INI_FILE_MAX_LINE - 2);
    assert_fails(too_long, "f:1: this line is longer");
    assert_fails(heading, "f:1: this section's name is longer");
    free(heading);
    free(too_long);
    free(longest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layout_and_comments_mean_nothing),
        cmocka_unit_test(the_first_fault_is_named_by_its_line),
        cmocka_unit_test(nothing_is_cut),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
