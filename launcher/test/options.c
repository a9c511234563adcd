#include "launcher/cli/options_command.h"

#include "common/test/unit.h"

#include <unistd.h>

static struct options options;
static struct job *job;
static struct error err;
static struct strv arguments;

/* Words are split at spaces. The results last until the next call. */
static int try_parse(const char *line)
{
    job_destroy(job);
    strv_clear(&arguments);
    strv_add(&arguments, "gridrun");
    strv_split(&arguments, line, " ");
    return options_parse((int)arguments.count, arguments.items, &options, &job, &err);
}

static struct subjob *parse(const char *line)
{
    if (try_parse(line) != 1) {
        fail_msg("%s: %s", line, err.text);
        abort();
    }
    return job->subjobs;
}

/* `expected` lists the sub-jobs as "contact*count/appnum". */
static void assert_layout(const char *line, const char *expected)
{
    char text[256] = "";
    const struct subjob *subjobs = parse(line);

    for (size_t i = 0, length = 0; i < job->subjob_count; i++)
        length +=
            (size_t)snprintf(text + length, sizeof text - length, "%s%s*%ld/%ld", i ? " " : "",
                             subjobs[i].contact, subjobs[i].count, subjobs[i].appnum);
    assert_string_equal(text, expected);
}

static void assert_location(const struct location *location, enum place place, const char *path)
{
    assert_int_equal(location->place, place);
    assert_string_equal(location->path, path);
}

TEST(with_no_sites_the_job_is_local)
{
    assert_layout("-q -n 3 app", "local0*3/0");
    assert_true(options.local);
    assert_int_equal(options.connect_timeout, 10);
    assert_int_equal(options.start_timeout, 600);
    assert_int_equal(options.lease, 300);
    assert_layout("&(executable=app)", "local0*1/0");
    assert_true(options.local);
    assert_null(job->subjobs[0].directory);
}

TEST(local_sites_take_blocks_across_segments)
{
    assert_layout("--local=2 -n 2 a : -n 3 b", "local0*2/0 local0*1/1 local1*2/1");
    assert_layout("--local=3 a", "local0*1/0 local1*1/0 local2*1/0");
    assert_layout("--local=2 &(executable=a)(count=4)", "local0*2/0 local1*2/0");
}

TEST(one_local_site_has_one_spelling)
{
    assert_layout("--local "
                  "&(executable=a)(+(resourceManagerContact=n)(resourceManagerContact=s)("
                  "resourceManagerContact=N:2119))",
                  "n*1/0 s*1/1 n*1/2");
}

TEST(later_segments_go_on_through_the_first_list_unless_they_have_one)
{
    assert_layout("-hosts a:2,b:2 -n 3 x : -n 2 y : -host c -n 2 z",
                  "a*2/0 b*1/0 b*1/1 a*1/1 c*2/2");
    assert_false(options.local);
    assert_layout("-hosts a,b:3 -ppn 2 x", "a*2/0 b*3/0");
}

TEST(sites_without_counts_get_blocks)
{
    assert_layout("-hosts a,b -n 5 x", "a*3/0 b*2/0");
    assert_layout("-hosts a,b -ppn 2 -n 6 x", "a*4/0 b*2/0");
    assert_layout("-hosts a,b -n 3 x : -n 1 y", "a*2/0 b*1/0 b*1/1");
    assert_layout("-hosts a,a,b -n 6 x", "a*2/0 b*1/0 a*2/0 b*1/0");
}

TEST(here_is_the_default_site_and_mixes_with_others)
{
    assert_layout("-n 2 ./x : -hosts h ./y", "here*2/0 h*1/1");
    assert_false(options.local);
    assert_string_equal(job->subjobs[0].directory, "/usr");
    assert_location(&job->subjobs[0].executable, PLACE_SITE, "/usr/x");
    assert_null(job->subjobs[1].directory);
    assert_layout("-hosts LocalHost:2,h x", "here*2/0 h*1/0");
    assert_layout("-hosts localhost:2,here x", "local0*3/0");
    assert_true(options.local_by_default);
    assert_layout("-q -ppn 2 x", "local0*2/0");
    assert_layout("-hosts gridrun://localhost x", "gridrun://localhost*1/0");
}

/* `expected` has each sub-job's runs, with " : " between sub-jobs. */
static void assert_placement(const char *line, const char *expected)
{
    const struct subjob *subjobs = parse(line);
    struct error text = {};

    for (size_t i = 0; i < job->subjob_count; i++)
        for (size_t k = 0; k < subjobs[i].resources.placement.count; k++)
            error_format(&text, "%s%s%s", text.text,
                         k   ? " "
                         : i ? " : "
                             : "",
                         subjobs[i].resources.placement.items[k]);
    assert_string_equal(text.text, expected);
}

TEST(nodes_make_one_site)
{
    assert_placement("--nodes -hosts a,b -n 3 x : -n 2 y", "a:1 b:1 a:1 : b:1 a:1");
    assert_true(options.local_by_default);
    assert_placement("--nodes -H a:4,b:4 -N 1 x", "a:1 b:1");
    assert_placement("--nodes -hosts a:1,b:3 --map-by node x", "a:1 b:3");
    assert_placement("--nodes -hosts a:2,b:3 --map-by node x", "a:1 b:1 a:1 b:2");
    assert_placement("--nodes -hosts a,b --oversubscribe -n 5 x", "a:3 b:2");
    assert_placement("--nodes -hosts localhost:2 x", "");
    assert_layout("--nodes -hosts a:2,b,ssh://c x", "here*3/0 ssh://c*1/0");
}

TEST(a_batch_job_lends_its_nodes)
{
    setenv("LSB_JOBID", "7", true);
    setenv("LSB_MCPU_HOSTS", "a.example.org 4 b.example.org 2", true);
    assert_placement("x", "a.example.org:4 b.example.org:2");
    assert_placement("-ppn 1 x", "a.example.org:1 b.example.org:1");
    assert_placement("--cpus-per-rank 2 x", "a.example.org:2 b.example.org:1");
    assert_placement("-n 3 x : -n 2 y", "a.example.org:3 : a.example.org:1 b.example.org:1");
    assert_placement("-hosts B,a:2 x", "b.example.org:1 a.example.org:2");
    assert_layout("-hosts here,h:2 x", "here*6/0 h*2/0");
    assert_layout("-hosts here,h -n 4 x", "here*2/0 h*2/0");
    assert_layout("-hosts a,h x", "a*1/0 h*1/0");
    assert_layout("--local x", "local0*1/0");
    unsetenv("LSB_JOBID");
    unsetenv("LSB_MCPU_HOSTS");
}

TEST(options_of_other_launchers_are_translated)
{
    const struct subjob *subjob =
        parse("-q --allow-run-as-root -c 6 --map-by ppr:3:node:PE=2 --tag-output --mca btl ^openib "
              "--pmixmca gds hash --bind-to package:overload-allowed --report-bindings x");

    assert_int_equal(subjob->count, 6);
    assert_int_equal(subjob->resources.ranks_per_node, 3);
    assert_int_equal(subjob->resources.cpus_per_rank, 2);
    assert_true(options.label_output);
    assert_string_equal(subjob->bind_to, "socket");
    assert_string_equal(strv_get(&subjob->environment, "OMPI_MCA_btl"), "^openib");
    assert_string_equal(strv_get(&subjob->environment, "PMIX_MCA_gds"), "hash");
}

TEST(every_synonym_names_an_option)
{
    for (const struct option_synonym *synonym = option_synonyms; synonym->names; synonym++) {
        char *words[] = {(char *)synonym->meaning, "1", nullptr}, **next = words;
        struct use use;
        assert_int_equal(options_step(&next, &use, &err), 0);
        assert_non_null(use.row->read);
    }
}

TEST(all_refused_options_are_named_at_once)
{
    assert_int_equal(try_parse("--rankfile r --map-by l3cache -n 1 a : --xterm 0 b"), -1);
    assert_contains(err.text, "--rankfile is not supported: list");
    assert_contains(err.text, "\n--map-by: \"l3cache\"");
    assert_contains(err.text, "\n--xterm is not supported");
    assert_int_equal(try_parse("--bind-to l3cache --rankfile r --nonsense a"), -1);
    assert_contains(err.text, "--bind-to: ");
    assert_contains(err.text, "\n--rankfile is not supported");
    assert_contains(err.text, "\nthere is no option --nonsense");
}

TEST(a_job_file_without_contacts_is_dealt_over_the_hosts)
{
    assert_layout("&(executable=a)(count=3)(stdin=in) -hosts n:2,s", "n*2/0 s*1/0");
    assert_string_equal(job->subjobs[1].directory, "$(HOME)");
    assert_int_equal(job->subjobs[0].input.place, PLACE_SITE);
    assert_int_equal(job->subjobs[1].input.place, PLACE_NONE);
    assert_layout("-hosts n,s &(executable=a)(count=3)(subjobCommsType=independent)", "n*3/0");
}

TEST(options_fill_in_what_a_job_file_leaves_out)
{
    struct subjob *subjob = parse(
        "--queue q --project p -genv A 1 -genv B 2 &(executable=a)(queue=own)(environment=(A\t3))");

    assert_string_equal(subjob->resources.queue, "own");
    assert_string_equal(subjob->resources.project, "p");
    assert_string_equal(strv_get(&subjob->environment, "A"), "3");
    assert_string_equal(strv_get(&subjob->environment, "B"), "2");
}

TEST(only_a_relative_path_is_staged_by_default)
{
    assert_location(&parse("-hosts h ./a$")->executable, PLACE_SUBMIT, "/usr/a$");
    assert_location(&parse("./a$")->executable, PLACE_SITE,
                    "/usr/a$$"); /* not staged: no site was named */
    assert_location(&parse("/a$")->executable, PLACE_SITE, "/a$$");
    assert_location(&parse("a")->executable, PLACE_SITE, "a");
    assert_location(&parse("-nostage ./a")->executable, PLACE_SITE, "./a");
    assert_location(&parse("-stage /a")->executable, PLACE_SUBMIT, "/a");
    assert_location(&parse("-stage sh")->executable, PLACE_SUBMIT, "/bin/sh");
}

TEST(words_after_the_program_are_its_own)
{
    struct subjob *subjob = parse("-np=1 -- a -n $(HOME) --help");

    assert_int_equal(subjob->arguments.count, 3);
    assert_string_equal(subjob->arguments.items[1], "$$(HOME)");
}

TEST(only_named_variables_travel)
{
    struct subjob *subjobs =
        parse("-q -genv A 1 -genv B=2=3 -x MINE -genvlist UNSET -env A 4 a : b");

    assert_int_equal(subjobs[0].environment.count, 3);
    assert_string_equal(strv_get(&subjobs[0].environment, "A"), "4");
    assert_string_equal(strv_get(&subjobs[1].environment, "A"), "1");
    assert_string_equal(strv_get(&subjobs[1].environment, "B"), "2=3");
    assert_string_equal(strv_get(&subjobs[1].environment, "MINE"), "$$x");
}

TEST(genvall_leaves_out_what_describes_this_host)
{
    struct subjob *subjobs = parse("-q -genvall a : -envnone b : -env MINE other c");

    assert_int_equal(subjobs[0].environment.count, 1);
    assert_string_equal(subjobs[0].environment.items[0], "MINE=$$x");
    assert_int_equal(subjobs[1].environment.count, 0);
    assert_string_equal(strv_get(&subjobs[2].environment, "MINE"), "other");
}

TEST(transfers_keep_a_relative_name_or_the_last_part)
{
    struct subjob *subjob =
        parse("--in d/a --in ../b/ --in /c=e/ --in f=g --out h% --out /x/i=%s/ a");
    static const char *const near[] = {"d/a", "b", "e/c", "g"};

    for (size_t i = 0; i < COUNT_OF(near); i++)
        assert_string_equal(subjob->inputs[i].near, near[i]);
    assert_location(&subjob->inputs[0].far, PLACE_SUBMIT, "/usr/d/a");
    assert_location(&subjob->outputs[0].far, PLACE_SUBMIT, "/usr/h%");
    assert_false(subjob->outputs[0].patterned);
    assert_location(&subjob->outputs[1].far, PLACE_SUBMIT, "/usr/%s/i");
    assert_true(subjob->outputs[1].patterned);
}

TEST(a_relative_wdir_starts_here_only_at_a_local_site)
{
    assert_string_equal(parse("-wdir d a")->directory, "/usr/d");
    assert_string_equal(parse("-wdir d -hosts h a")->directory, "d");
}

TEST(options_take_one_dash_or_two)
{
    struct subjob *subjob =
        parse("--n 1 -route tcp --collectives=native -stdin none --l -timeout 2m --bind-to core "
              "-walltime 1h --mem-per-rank 4G -dry-run -name x a");

    assert_true(options.route_tcp && options.native_collectives && options.label_output
                && job->dry_run);
    assert_int_equal(options.stdin_rank, OPTIONS_NO_STDIN);
    assert_int_equal(options.timeout, 120);
    assert_string_equal(job->name, "x");
    assert_string_equal(subjob->bind_to, "core");
    assert_int_equal(subjob->resources.wall_time, 3600);
    assert_int_equal(subjob->resources.memory_per_rank, 4ULL << 30);
}

TEST(misuse_is_refused_with_the_next_step)
{
    static const char *const cases[][2] = {
        {"", "name a job file, or a program"},
        {"./d/", "is a folder"},
        {"a :", "a program must follow"},
        {"-n", "-n: a value is missing; follow it with N"},
        {"-genv A", "-genv: a value is missing"},
        {"-n 0 a", "-n: \"0\" is not a whole number"},
        {"-l=1 a", "takes no value"},
        {"-machinfile m a", "did you mean -machinefile?"},
        {"-map-by socket a", "-map-by: \"socket\" is not supported; ranks fill"},
        {"-Q a", "-Q; see gridrun --help"},
        {"--nodes --output timestamp a", "only tag is supported"},
        {"-bind-to l2cache a", "write none, hwthread"},
        {"--route udp a", "write auto or tcp"},
        {"-hosts a:2119 x", "if it is a port"},
        {"-n 2 job.rsl", "-n goes with a program"},
        {"job.rsl extra", "remove \"extra\""},
        {"-stage job.rsl", "$(HERE)/app is staged"},
        {"-n 2 --stdin 2 a", "there is no rank 2"},
        {"-hosts h &(executable=a)(resourceManagerContact=g)", "-hosts would go unused"},
        {"-f m -hosts h a", "the machine file would go unused"},
        {"--out a=%d x", "\"%d\" means nothing"},
        {"--in https://h/a x", "use file_stage_in"},
        {"-n 1048576 a : b", "limit of 1048576 ranks"},
        {"-n 100000 -hosts a:1,b x", "limit of 65536 times"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(try_parse(cases[i][0]), -1);
        assert_contains(err.text, cases[i][1]);
    }
}

TEST(a_random_command_line_is_refused_or_gives_valid_subjobs)
{
    static const char *const words[] = {"-n",
                                        "2",
                                        ":",
                                        "a",
                                        "./b",
                                        ".",
                                        "/",
                                        "d/",
                                        "-hosts",
                                        "h:2,g",
                                        "--local=2",
                                        "--in",
                                        "--out",
                                        "x=%s/",
                                        "=",
                                        "-env",
                                        "-x",
                                        "--",
                                        "-wdir",
                                        "-stage",
                                        "-ppn",
                                        "--nodes",
                                        "here",
                                        "-rr",
                                        "-oversubscribe",
                                        "&(executable=e)"};
    int accepted = 0;

    for (int round = 0; round < 20000; round++) {
        char line[256] = "-q";
        for (size_t i = random_below(8), length = strlen(line); i > 0; i--)
            length +=
                (size_t)snprintf(line + length, sizeof line - length, " %s", RANDOM_OF(words));
        if (try_parse(line) < 0)
            continue;
        accepted++;
        for (size_t i = 0; i < job->subjob_count; i++) {
            json_t *json = subjob_to_json(&job->subjobs[i]);
            struct subjob received;
            if (subjob_from_json(json, &received, &err) < 0)
                fail_msg("%s: %s", line, err.text);
            assert_non_null(received.contact);
            subjob_clear(&received);
            json_decref(json);
        }
    }
    assert_in_range(accepted, 2000, 18000);
}

/* Keep the tests away from the caller's machine files and variables. */
static int isolate(void **)
{
    return clearenv() | setenv("MINE", "$x", 1) | setenv("PATH", "/nowhere:/bin", 1)
           | setenv("X509_USER_PROXY", "p", 1) | setenv("LD_LIBRARY_PATH", "l", 1) | chdir("/usr");
}

static int release(void **)
{
    job_destroy(job);
    strv_clear(&arguments);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_sites_the_job_is_local),
        cmocka_unit_test(local_sites_take_blocks_across_segments),
        cmocka_unit_test(one_local_site_has_one_spelling),
        cmocka_unit_test(later_segments_go_on_through_the_first_list_unless_they_have_one),
        cmocka_unit_test(sites_without_counts_get_blocks),
        cmocka_unit_test(here_is_the_default_site_and_mixes_with_others),
        cmocka_unit_test(nodes_make_one_site),
        cmocka_unit_test(a_batch_job_lends_its_nodes),
        cmocka_unit_test(options_of_other_launchers_are_translated),
        cmocka_unit_test(every_synonym_names_an_option),
        cmocka_unit_test(all_refused_options_are_named_at_once),
        cmocka_unit_test(a_job_file_without_contacts_is_dealt_over_the_hosts),
        cmocka_unit_test(options_fill_in_what_a_job_file_leaves_out),
        cmocka_unit_test(only_a_relative_path_is_staged_by_default),
        cmocka_unit_test(words_after_the_program_are_its_own),
        cmocka_unit_test(only_named_variables_travel),
        cmocka_unit_test(genvall_leaves_out_what_describes_this_host),
        cmocka_unit_test(transfers_keep_a_relative_name_or_the_last_part),
        cmocka_unit_test(a_relative_wdir_starts_here_only_at_a_local_site),
        cmocka_unit_test(options_take_one_dash_or_two),
        cmocka_unit_test(misuse_is_refused_with_the_next_step),
        cmocka_unit_test(a_random_command_line_is_refused_or_gives_valid_subjobs),
    };

    return cmocka_run_group_tests(tests, isolate, release);
}
