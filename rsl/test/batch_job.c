#include "rsl/batch_job.h"

#include "common/test/unit.h"
#include "common/util/file.h"
#include "rsl/node_range.h"

#include <unistd.h>

static struct error err;

/* Each of `variables` is "NAME=value". Checks the nodes as "node*slots ...". */
static void assert_nodes(char *const *variables, const char *expected)
{
    struct batch_job job;
    struct error text = {};

    clearenv();
    for (; *variables; variables++)
        putenv(*variables);
    if (batch_job_find(&job, &err) < 0)
        text = err;
    else
        for (size_t i = 0; i < job.nodes.count; i++)
            error_format(&text, "%s%s*%ld ", text.text, job.nodes.items[i].node,
                         job.nodes.items[i].count);
    batch_job_clear(&job);
    clearenv();
    assert_string_equal(text.text, expected);
}

static void assert_file_gives(char *id, const char *variable, const char *content,
                              const char *expected)
{
    char path[] = "/tmp/gridrun-nodes-XXXXXX", entry[64];
    int fd = mkstemp(path);

    assert_int_equal(file_write_all(fd, content, strlen(content)), 0);
    close(fd);
    snprintf(entry, sizeof entry, "%s=%s", variable, path);
    assert_nodes((char *[]){id, entry, nullptr}, expected);
    unlink(path);
}

TEST(each_scheduler_tells_its_nodes)
{
    assert_nodes((char *[]){"SLURM_JOB_ID=1", "SLURM_NODELIST=n[08-10],r[1-2]g[7],big",
                            "SLURM_TASKS_PER_NODE=2(x3),1(x2),8", nullptr},
                 "n08*2 n09*2 n10*2 r1g7*1 r2g7*1 big*8 ");
    assert_file_gives("JOB_ID=1", "PE_HOSTFILE",
                      "a 2 all.q@a UNDEFINED\na 1 b.q@a 0,1\nb 4 all.q@b UNDEFINED\n", "a*3 b*4 ");
    assert_file_gives("PBS_JOBID=1.pbs", "PBS_NODEFILE", "a\na\n\nb\n", "a*2 b*1 ");
    assert_nodes((char *[]){"LSB_JOBID=1", "LSB_MCPU_HOSTS=a 2 b 3 ", nullptr}, "a*2 b*3 ");
}

TEST(stray_variables_and_ranks_are_outside)
{
    assert_nodes((char *[]){"JOB_ID=1", "LSB_MCPU_HOSTS=a 2", nullptr}, "");
    assert_nodes((char *[]){"GRIDRUN_JOB=x", "LSB_JOBID=1", "LSB_MCPU_HOSTS=a 2", nullptr}, "");
}

TEST(a_list_that_cannot_be_read_says_what_to_unset)
{
    assert_nodes(
        (char *[]){"SLURM_JOB_ID=1", "SLURM_NODELIST=n[1-2]", "SLURM_TASKS_PER_NODE=2", nullptr},
        "cannot tell the nodes of this Slurm job: \"2\" tasks do not match 2 nodes; if gridrun is "
        "not in one, unset SLURM_TASKS_PER_NODE");
}

TEST(a_node_is_found_with_or_without_its_domain)
{
    struct batch_job job;

    setenv("LSB_JOBID", "1", true);
    setenv("LSB_MCPU_HOSTS", "a.one.org 1 b 1 10.0.0.1 1", true);
    assert_int_equal(batch_job_find(&job, &err), 0);
    assert_string_equal(batch_job_node(&job, "A"), "a.one.org");
    assert_string_equal(batch_job_node(&job, "b.one.org"), "b");
    assert_null(batch_job_node(&job, "a.two.org"));
    assert_null(batch_job_node(&job, "10.0.0.2"));
    batch_job_clear(&job);
}

TEST(bad_ranges_are_refused)
{
    static const char *const lists[] = {
        "n[", "n[]", "n[2-1]", "n[1,]", "n[a]", "n[1-9999999999]", "n[1-2000]m[1-2000]"};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct strv names = {};
        assert_int_equal(node_range_expand(lists[i], &names, &err), -1);
        strv_clear(&names);
    }
}

TEST(random_ranges_expand_to_plain_names_or_fail)
{
    static const char *const pieces[] = {"n", "[", "]", ",", "-", "1", "03", "[1-2]"};

    for (int round = 0; round < 5000; round++) {
        struct error list = {};
        struct strv names = {};
        for (size_t i = random_below(7); i > 0; i--)
            error_format(&list, "%s%s", list.text, RANDOM_OF(pieces));
        bool is_valid = node_range_expand(list.text, &names, &err) == 0;
        for (size_t i = 0; is_valid && i < names.count; i++)
            assert_null(strpbrk(names.items[i], "[,"));
        strv_clear(&names);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_scheduler_tells_its_nodes),
        cmocka_unit_test(stray_variables_and_ranks_are_outside),
        cmocka_unit_test(a_list_that_cannot_be_read_says_what_to_unset),
        cmocka_unit_test(a_node_is_found_with_or_without_its_domain),
        cmocka_unit_test(bad_ranges_are_refused),
        cmocka_unit_test(random_ranges_expand_to_plain_names_or_fail),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
