/* Seeded property tests: random jobs survive RSL and JSON, and random text upsets no parser. */
#include "common/test/unit.h"
#include "common/util/json.h"
#include "rsl/attributes.h"
#include "rsl/contact.h"
#include "rsl/machines.h"
#include "rsl/members.h"
#include "rsl/request.h"

/* `start`, and then a few of `pieces`. To free. */
static char *random_string(const char *start, const char *const *pieces, size_t count, size_t most)
{
    char *text = xstrdup(start);

    for (size_t i = random_below(most + 1); i > 0; i--) {
        char *longer = xasprintf("%s%s", text, pieces[random_below(count)]);
        free(text);
        text = longer;
    }
    return text;
}

static char *random_text(const char *start)
{
    static const char *const pieces[] = {"a", " ", "\"", "'",  "$", "$(HOME)", "(*",   ")",
                                         "#", "^", "\n", "\r", "=", "/",       "\xff", "\\"};

    return random_string(start, pieces, COUNT_OF(pieces), 4);
}

static char *random_template(const char *start)
{
    static const char *const pieces[] = {"a",        " ", "\"",   "$$", "$(HOME)",
                                         "$$(HERE)", "(", "\r\n", "=",  "\xff"};

    return random_string(start, pieces, COUNT_OF(pieces), 4);
}

static struct location random_location(void)
{
    enum place place = (enum place)(1 + random_below(3));

    if (place != PLACE_SUBMIT)
        return (struct location){place, random_template(place == PLACE_URL ? "https://h/a" : "a")};
    char *folder = random_text(random_below(2) ? "/" : "/./"), *path = xasprintf("%s/name", folder);
    free(folder);
    return (struct location){place, path};
}

#define VALUE(type) MEMBER_AT(type, subjob, member->offset)
#define COUNT MEMBER_AT(size_t, subjob, member->count_offset)

static void add_transfer(struct subjob *subjob, const struct member *member)
{
    bool is_input = member->offset == offsetof(struct subjob, inputs);
    struct transfer *transfer = is_input ? ARRAY_APPEND(subjob->inputs, subjob->input_count)
                                         : ARRAY_APPEND(subjob->outputs, subjob->output_count);

    *transfer = (struct transfer){.far = random_location(), .near = random_template("n")};
    transfer->shared = is_input && random_below(2);
    transfer->patterned = !is_input && transfer->far.place == PLACE_SUBMIT && random_below(2);
    if (transfer->far.place == PLACE_SUBMIT && !transfer->shared && transfer->patterned != is_input
        && random_below(2))
        transfer->match = random_text("*");
}

/* Going by the table means that a member which RSL cannot say fails the test. */
static void fill_member(struct subjob *subjob, const struct member *member)
{
    bool is_template = member->offset == offsetof(struct subjob, directory)
                       || member->offset == offsetof(struct subjob, scratch_parent);

    switch (member->type) {
    case MEMBER_TEXT:
        VALUE(char *) = is_template ? random_template("t") : random_text("t");
        break;
    case MEMBER_NUMBER:
        VALUE(long) = (long)random_below(5);
        break;
    case MEMBER_BYTES:
        VALUE(uint64_t) = (uint64_t)random_below(100000) << random_below(30);
        break;
    case MEMBER_SECONDS:
        VALUE(double) = (double)random_below(200);
        break;
    case MEMBER_FLAG:
        VALUE(bool) = true;
        break;
    case MEMBER_START:
        subjob->start = (enum start_type)random_below(3);
        break;
    case MEMBER_WORDS:
        for (size_t i = random_below(4); i > 0; i--)
            strv_take(&VALUE(struct strv),
                      random_template(&VALUE(struct strv) != &subjob->environment ? ""
                                      : i % 2                                     ? "A$$="
                                                                                  : "B b="));
        break;
    case MEMBER_LOCATION:
        VALUE(struct location) = random_location();
        break;
    case MEMBER_LOCATIONS:
        for (size_t i = random_below(3); i > 0; i--)
            *ARRAY_APPEND(VALUE(struct location *), COUNT) = random_location();
        break;
    case MEMBER_TRANSFERS:
        for (size_t i = random_below(4); i > 0; i--)
            add_transfer(subjob, member);
        break;
    }
}

static void replace_if_set(char **text, const char *valid)
{
    char *old = *text;

    *text = old ? xstrdup(valid) : nullptr;
    free(old);
}

static void fill_subjob(struct subjob *subjob)
{
    for (const struct member *member = subjob_members; member->name; member++)
        if (random_below(2) || member->offset == offsetof(struct subjob, executable))
            fill_member(subjob, member);
    replace_if_set(&subjob->contact, "h:99/jm:/CN=\"A\" (B)");
    replace_if_set(&subjob->bind_to, "core");
    replace_text(&subjob->software_key, nullptr); /* it is worked out anew for each submission */
    strv_clear(&subjob->executables);
    if (subjob->input_count)
        strv_add(&subjob->executables, subjob->inputs[0].near);
    subjob->count = subjob->resources.node_count ? subjob->resources.node_count : subjob->count + 1;
    subjob->directory_first &= subjob->executable.place == PLACE_SITE;
    if (subjob->sync.place != PLACE_SUBMIT) {
        free(subjob->sync.path);
        subjob->sync = (struct location){};
    }
    subjob_merge_environment(subjob);
    if (random_below(4) == 0)
        fill_subjob(subjob->alternative = xcalloc(1, sizeof *subjob));
}

static void assert_same_path(const struct location *a, const struct location *b)
{
    /* A path may have gained a second slash in front. */
    if (a->path)
        assert_string_equal(a->path + strspn(a->path, "/"), b->path + strspn(b->path, "/"));
}

static void assert_same_subjob(const struct subjob *a, const struct subjob *b)
{
    json_t *a_json = subjob_to_json(a), *b_json = subjob_to_json(b);

    if (!json_equal(a_json, b_json))
        fail_msg("%s\nbecame\n%s", json_print(a_json), json_print(b_json));
    json_decref(a_json);
    json_decref(b_json);
}

/* Compare the paths on the submit host, which JSON leaves out. */
static void assert_same_submit_paths(const struct subjob *a, const struct subjob *b)
{
    assert_same_path(&a->executable, &b->executable);
    assert_same_path(&a->input, &b->input);
    assert_same_path(&a->sync, &b->sync);
    for (size_t i = 0; i < a->stdout_count; i++)
        assert_same_path(&a->stdout_to[i], &b->stdout_to[i]);
    for (size_t i = 0; i < a->stderr_count; i++)
        assert_same_path(&a->stderr_to[i], &b->stderr_to[i]);
    for (size_t i = 0; i < a->input_count; i++)
        assert_same_path(&a->inputs[i].far, &b->inputs[i].far);
    for (size_t i = 0; i < a->output_count; i++)
        assert_same_path(&a->outputs[i].far, &b->outputs[i].far);
}

static void assert_survives_rsl(const struct job *job, bool local)
{
    char *text = nullptr;
    size_t size;
    struct error err;
    FILE *out = open_memstream(&text, &size);

    request_write(job, local, out);
    fclose(out);
    assert_null(strchr(text, '\r'));
    struct job *again = request_read(&(struct source){"dump", text, nullptr}, "/", false, &err);
    if (!again) {
        fail_msg("%s\nin\n%s", err.text, text);
        abort();
    }
    request_default_directories(again, local);
    assert_string_equal(job->name ? job->name : "", again->name ? again->name : "");
    assert_int_equal(job->dry_run, again->dry_run);
    assert_int_equal(job->subjob_count, again->subjob_count);
    for (size_t i = 0; i < job->subjob_count; i++) {
        const struct subjob *a = &job->subjobs[i], *b = &again->subjobs[i];
        for (; a && b; a = a->alternative, b = b->alternative) {
            assert_same_subjob(a, b);
            assert_same_submit_paths(a, b);
        }
        assert_true(!a && !b);
    }
    job_destroy(again);
    free(text);
}

TEST(any_job_survives_being_written_as_rsl)
{
    for (int round = 0; round < 1000; round++) {
        struct job *job = xcalloc(1, sizeof *job);
        job->name = random_below(2) ? random_text("n") : nullptr;
        job->dry_run = random_below(2);
        for (size_t i = 1 + random_below(3); i > 0; i--)
            fill_subjob(ARRAY_APPEND(job->subjobs, job->subjob_count));
        assert_survives_rsl(job, random_below(2));
        job_destroy(job);
    }
}

TEST(any_subjob_survives_json_and_copying)
{
    for (int round = 0; round < 1000; round++) {
        struct subjob subjob = {}, copy = {}, received;
        struct error err;
        fill_subjob(&subjob);
        json_t *json = subjob_to_json(&subjob);
        assert_int_equal(subjob_from_json(json, &received, &err), 0);
        assert_same_subjob(&subjob, &received);
        subjob_inherit(&copy, &subjob);
        assert_same_subjob(&subjob, &copy);
        assert_same_submit_paths(&subjob, &copy);
        json_decref(json);
        subjob_clear(&subjob);
        subjob_clear(&copy);
        subjob_clear(&received);
    }
}

/* A request that is mostly well formed, so that fuzzing gets past the syntax. */
static char *random_request(void)
{
    static const char *const values[] = {"1 ",
                                         "2 ",
                                         "yes ",
                                         "a ",
                                         "\"\" ",
                                         "(a b)",
                                         "(a \"\")",
                                         "($(HERE)/a b)",
                                         "(b $(HERE)/%s)",
                                         "$(HOME)",
                                         "$(X 3)",
                                         "(a)",
                                         "#",
                                         "https://h/",
                                         "single ",
                                         "core ",
                                         "1.5h ",
                                         "$(GLOBUSRUN_GASS_URL)",
                                         "/",
                                         "file://",
                                         "^",
                                         "(",
                                         ")",
                                         "'",
                                         "(*"};
    static const char *const signs[] = {"&", "|", "+"};
    size_t attribute_count = 0;
    char *text = xstrdup("&(executable=app)");

    while (attributes[attribute_count].name)
        attribute_count++;
    for (size_t i = random_below(4); i > 0; i--) {
        char *value = random_string(RANDOM_OF(values), values, COUNT_OF(values), random_below(2));
        const char *name = attributes[random_below(attribute_count)].name;
        char *longer = random_below(4) ? xasprintf("%s(%s=%s)", text, name, value)
                                       : xasprintf("%s(%s(%s=%s)(two_phase=1))", text,
                                                   RANDOM_OF(signs), name, value);
        free(value);
        free(text);
        text = longer;
    }
    if (random_below(8) == 0)
        text[random_below(strlen(text))] = (char)random_below(128);
    return text;
}

TEST(random_rsl_is_refused_with_a_place_or_is_a_valid_job)
{
    int accepted = 0;

    for (int round = 0; round < 30000; round++) {
        char *text = random_request();
        struct error err;
        struct job *job =
            request_read(&(struct source){"f", text, nullptr}, "/here", random_below(4) == 0, &err);
        if (job) {
            json_t *json = subjob_to_json(job->subjobs);
            struct subjob received;
            if (subjob_from_json(json, &received, &err) < 0)
                fail_msg("%s: %s", text, err.text);
            subjob_clear(&received);
            json_decref(json);
            assert_survives_rsl(job, true);
            accepted++;
        } else if (*text) {
            assert_memory_equal(err.text, "f:", 2);
        }
        job_destroy(job);
        free(text);
    }
    assert_in_range(accepted, 5000, 25000);
}

TEST(random_machine_files_are_refused_or_deal_every_rank)
{
    static const char *const pieces[] = {"a", "b",      "2",          " ",    "\n",
                                         ":", "\"",     "#",          "/",    "[::1]",
                                         "[", "slots=", "gridrun://", "2119", ","};

    for (int round = 0; round < 30000; round++) {
        char *text = random_string("", pieces, COUNT_OF(pieces), 8);
        struct machines machines = {};
        struct error err = {""};
        int result =
            round % 2 ? machines_parse_list(text, &machines, &err)
                      : machines_parse_file(&(struct source){"m", text, nullptr}, &machines, &err);
        for (long left = result == 0 ? 7 : 0, dealt; left > 0; left -= dealt) {
            const char *contact = nullptr;
            dealt = machines_deal(&machines, left, 0, &contact, &(struct strv){});
            assert_in_range(dealt, 1, left);
            assert_int_equal(contact_check(contact, &err), 0);
        }
        assert_int_equal(result < 0, err.text[0] != '\0');
        machines_clear(&machines);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_job_survives_being_written_as_rsl),
        cmocka_unit_test(any_subjob_survives_json_and_copying),
        cmocka_unit_test(random_rsl_is_refused_with_a_place_or_is_a_valid_job),
        cmocka_unit_test(random_machine_files_are_refused_or_deal_every_rank),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
