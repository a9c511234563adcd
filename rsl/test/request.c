#include "rsl/request.h"

#include "common/test/unit.h"

#define APP "&(executable=/app)"

static struct job *job;
static struct error err;

static struct job *try_read(const char *text)
{
    job_destroy(job);
    return job = request_read(&(struct source){"f", text, nullptr}, "/here$", false, &err);
}

/* The result lasts until the next call. */
static struct subjob *read_subjobs(const char *text)
{
    if (!try_read(text)) {
        fail_msg("%s", err.text);
        abort();
    }
    return job->subjobs;
}

static void assert_refused(const char *text, const char *message)
{
    assert_null(try_read(text));
    assert_contains(err.text, message);
}

/* `expected` has a "|" after each word. */
static void assert_words(const struct strv *words, const char *expected)
{
    char text[256] = "";

    for (size_t i = 0, length = 0; i < words->count; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s|", words->items[i]);
    assert_string_equal(text, expected);
}

TEST(literals_have_every_form)
{
    assert_words(
        &read_subjobs(
             APP
             "(arguments=g++ *.c ~? \"a\"\"b\" 'c''(*d*)' ^*e**\"* \"\" \"$(X)\" (* no *) \"f\"g)")
             ->arguments,
        "g++|*.c|~?|a\"b|c'(*d*)|e*\"||$$(X)|f|g|");
}

TEST(variables_join_nest_and_have_defaults)
{
    assert_words(
        &read_subjobs(
             APP "(rsl_substitution=(A a)($(A)2 b)(N A))"
                 "(arguments=x$(A)$(a2)y \"q\" # $($(N)) $(A no) $(B yes) $(HOME)/z $(A)\"w\")")
             ->arguments,
        "xaby|qa|a|yes|$(HOME)/z|a|w|");
}

TEST(touching_values_are_one_where_only_one_fits)
{
    struct subjob *subjob =
        read_subjobs("&(rsl_substitution=(A /a)(B $(A)\"/b\"))(executable=$(B)\"/c\")");

    assert_string_equal(subjob->executable.path, "/a/b/c");
}

TEST(inner_scopes_shadow_and_siblings_share_nothing)
{
    struct subjob *subjobs =
        read_subjobs("+(rsl_substitution=(A /outer))"
                     "(&(rsl_substitution=(A /inner))(executable=$(A)))(&(executable=$(A)))");

    assert_int_equal(job->subjob_count, 2);
    assert_string_equal(subjobs[0].executable.path, "/inner");
    assert_string_equal(subjobs[1].executable.path, "/outer");
    assert_refused("+(&(rsl_substitution=(A /a))(executable=$(A)))(&(executable=$(A)))",
                   "$(A) is not defined");
}

TEST(paths_are_at_the_site_unless_marked)
{
    struct subjob *subjob =
        read_subjobs("&(executable=$(HERE)/app)(stdin=file:///in)"
                     "(stdout=($(GLOBUSRUN_GASS_URL)/dev/stdout)(https://h/$(LOGNAME)))");

    assert_int_equal(subjob->executable.place, PLACE_SUBMIT);
    assert_string_equal(subjob->executable.path, "/here$/app");
    assert_int_equal(subjob->input.place, PLACE_SITE);
    assert_string_equal(subjob->input.path, "/in");
    assert_string_equal(subjob->stdout_to[0].path, "/dev/stdout");
    assert_int_equal(subjob->stdout_to[1].place, PLACE_URL);
    assert_true(read_subjobs("&(executable=a.out)")->directory_first);
}

TEST(limits_are_in_minutes_and_megabytes)
{
    struct resources *resources =
        &read_subjobs(APP "(maxTime=5)(MAX_wall_time=9)(cputime=\"1 hour, 30 min\")"
                          "(min_memory=3)(max_memory=2G)")
             ->resources;

    assert_int_equal(resources->wall_time, 300);
    assert_int_equal(resources->cpu_time, 5400);
    assert_int_equal(resources->memory_per_rank, 2ULL << 30);
}

TEST(a_single_job_is_one_process_with_all_the_cpus)
{
    struct subjob *subjob = read_subjobs(APP "(count=4)(jobtype=single)");

    assert_int_equal(subjob->count, 1);
    assert_int_equal(subjob->resources.cpus_per_rank, 4);
}

TEST(a_repeated_environment_adds_to_the_first)
{
    assert_words(
        &read_subjobs(APP "(environment=(A 1)(B 2))(environment=(A 3)(C \"\"))")->environment,
        "A=3|B=2|C=|");
}

TEST(common_attributes_reach_every_subjob_and_alternative)
{
    struct subjob *subjobs =
        read_subjobs(APP "(+(count=2)(&(|(queue=a)(queue=b))(|(count=3)(count=4))))");
    const struct subjob *choice = &subjobs[1];

    assert_int_equal(job->subjob_count, 2);
    assert_null(subjobs[0].alternative);
    for (int i = 0; i < 4; i++, choice = choice->alternative) {
        assert_string_equal(choice->executable.path, "/app");
        assert_string_equal(choice->resources.queue, i < 2 ? "a" : "b");
        assert_int_equal(choice->count, 3 + i % 2);
        assert_int_equal(choice->appnum, 1);
    }
    assert_null(choice);
}

TEST(the_duroc_index_orders_subjobs)
{
    struct subjob *subjobs =
        read_subjobs(APP "(+(&(label=a)(environment=(GLOBUS_DUROC_SUBJOB_INDEX 7)))(label=b)"
                         "(&(label=c)(environment=(GLOBUS_DUROC_SUBJOB_INDEX 0))))");

    assert_string_equal(subjobs[0].label, "c");
    assert_string_equal(subjobs[1].label, "b");
    assert_string_equal(subjobs[2].label, "a");
    assert_int_equal(subjobs[2].appnum, 2);
    assert_int_equal(subjobs[2].environment.count, 0);
}

TEST(the_directory_defaults_to_home_except_at_local_sites)
{
    struct subjob *subjobs = read_subjobs(APP "(+(count=1)(directory=$(GRIDRUN_JOB_DIRECTORY)))");

    request_default_directories(job, true);
    assert_null(subjobs[0].directory);
    assert_string_equal(subjobs[1].directory, "$(GRIDRUN_JOB_DIRECTORY)");
    request_default_directories(job, false);
    assert_string_equal(subjobs[0].directory, "$(HOME)");
    assert_null(subjobs[1].directory);
}

TEST(an_error_shows_its_line)
{
    assert_null(try_read(APP "\n\t(label=\xc3\xa9)(cuont=2)\n"));
    assert_string_equal(err.text, "f:2:12: there is no attribute \"cuont\"; did you mean count?\n"
                                  "    \t(label=\xc3\xa9)(cuont=2)\n"
                                  "    \t          ^");
}

TEST(bad_syntax_is_never_dropped)
{
    static const char *const cases[][2] = {
        {" (* only *) ", "f is empty"},
        {"&", "f:1:2: expected ("},
        {"(&(a=b))", "f:1:1: expected an attribute's name"},
        {"# note\n&(a=b)", "# does not start a comment"},
        {"&(a=b)~(c=d)", "f:1:7: the request ended before this"},
        {"&(a=b))", "f:1:7: this ) closes nothing"},
        {"&(a=b", "f:1:2: this ( is never closed"},
        {"&(a=b)(* open", "f:1:7: this comment never ends"},
        {"&(a=\"b)", "f:1:5: this quoted text never ends"},
        {"&(a=^XhiX^)", "never ends"},
        {"&(a)", "f:1:4: expected = after \"a\""},
        {"&(a=)", "a value is missing"},
        {"&(a=())", "a value is missing"},
        {"&(a=$())", "a value is missing"},
        {"&(a=$HOME)", "a variable is written $(NAME)"},
        {"&(a=b # (c))", "# cannot join a list"},
        {"&(a=b!)", "f:1:6: ! is not allowed here"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

TEST(what_cannot_be_done_is_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        {"&(executable=$(HERE)/)", "is a folder"},
        {"&(count=1)", "no executable"},
        {APP "(executable=/b)", "f:1:20: executable is given twice"},
        {APP "(count>1)", "give count a value with ="},
        {APP "(count=0)", "f:1:26: count: \"0\" is not a whole number"},
        {APP "(count=1 2)", "count takes one value"},
        {APP "(count=$(HOME))", "$(HOME) is known only at the site"},
        {APP "(jobtype=condor)", "\"condor\" is not supported; write single, multiple or mpi"},
        {APP "(restart=x)", "restart is not supported: a job is never taken over"},
        {APP "(stdout_position=5)", "only 0 is supported"},
        {APP "(host_count=2)", "host_count is 2"},
        {APP "(count=5)(host_count=2)(ranks_per_node=2)", "do not fit"},
        {APP "(arguments=$(HOEM))", "did you mean HOME?"},
        {APP "(arguments=$(SCRATCH_DIRECTORY))", "add (scratch_dir=PARENT)"},
        {APP "(arguments=$(HERE)/data)", "a running job cannot reach"},
        {APP "(arguments=(a b))", "a list is not expected"},
        {APP "(stdin=$(HERE)/$(LOGNAME))",
         "$(LOGNAME) cannot be part of a path on the submit host"},
        {APP "(stdin=gsiftp://h/a)", "cannot use \"gsiftp://h/a\""},
        {APP "(file_stage_in=(a $(HERE)/a))", "swap the two"},
        {APP "(environment=(A 1 2))", "two values"},
        {APP "(environment=(\"A=B\" 1))", "not the name of a variable"},
        {APP "(rsl_substitution=(A 1)(A 2))", "$(A) already has another value"},
        {APP "(resourceManagerContact=a)(resourceManagerName=b)", "said this already"},
        {APP "(+(job_name=a)(job_name=b))", "one job_name"},
        {APP "(|(+(count=1)(count=2))(count=3))", "put | inside +"},
        {APP "(environment=(GLOBUS_DUROC_SUBJOB_INDEX 0))(+(count=1)(count=2))",
         "two sub-jobs have"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

/* `start`, then `count` times `part`, which is told its number, then `end`. */
static void assert_repeats_refused(const char *start, int count, const char *end,
                                   const char *message, void (*part)(FILE *, int))
{
    char *text = nullptr;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fputs(start, out);
    for (int i = 1; i <= count; i++)
        part(out, i);
    fputs(end, out);
    fclose(out);
    assert_refused(text, message);
    free(text);
}

static void nesting(FILE *out, int)
{
    fputs("&(", out);
}

static void doubling(FILE *out, int i)
{
    fprintf(out, "(V%d $(V%d)$(V%d))", i, i - 1, i - 1);
}

static void branching(FILE *out, int)
{
    fputs("(|(environment=(A 1))(environment=(A 2)))", out);
}

TEST(input_past_a_limit_is_refused)
{
    assert_repeats_refused("", 100000, "", "deeper than the limit of 100", nesting);
    assert_repeats_refused("&(rsl_substitution=(V0 x)", 60, ")", "expand to more than the limit",
                           doubling);
    assert_repeats_refused(APP, 17, "", "more than the limit", branching);
}

static int release_job(void **)
{
    job_destroy(job);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_have_every_form),
        cmocka_unit_test(variables_join_nest_and_have_defaults),
        cmocka_unit_test(touching_values_are_one_where_only_one_fits),
        cmocka_unit_test(inner_scopes_shadow_and_siblings_share_nothing),
        cmocka_unit_test(paths_are_at_the_site_unless_marked),
        cmocka_unit_test(limits_are_in_minutes_and_megabytes),
        cmocka_unit_test(a_single_job_is_one_process_with_all_the_cpus),
        cmocka_unit_test(a_repeated_environment_adds_to_the_first),
        cmocka_unit_test(common_attributes_reach_every_subjob_and_alternative),
        cmocka_unit_test(the_duroc_index_orders_subjobs),
        cmocka_unit_test(the_directory_defaults_to_home_except_at_local_sites),
        cmocka_unit_test(an_error_shows_its_line),
        cmocka_unit_test(bad_syntax_is_never_dropped),
        cmocka_unit_test(what_cannot_be_done_is_refused_with_the_reason),
        cmocka_unit_test(input_past_a_limit_is_refused),
    };

    return cmocka_run_group_tests(tests, nullptr, release_job);
}
