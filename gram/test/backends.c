#include "common/test/unit.h"
#include "gram/backend/allocate/placement.h"
#include "gram/backend/allocate/slurm_outcome.h"
#include "gram/backend/allocate/slurm_request.h"

enum { NODE_MAX = 6, SUBJOB_MAX = 3 };

static void choose_subjobs(struct subjob *subjobs)
{
    for (size_t i = 0; i < SUBJOB_MAX; i++)
        subjobs[i] = (struct subjob){
            .count = (long)random_below(6) + (i == 0),
            .resources = {.ranks_per_node = random_below(2) ? 0 : (long)random_below(4),
                          .node_count = random_below(2) ? 0 : (long)random_below(4),
                          .cpus_per_rank = (long)random_below(3)}};
}

/* Nodes are named by one digit, their place in `nodes`. */
static void assert_sound(const struct allocation *allocation, const struct service_node *nodes,
                         enum slot_kind kind)
{
    long ranks[NODE_MAX * SUBJOB_MAX] = {}, slots[NODE_MAX * SUBJOB_MAX] = {};
    long placed[SUBJOB_MAX] = {}, spread[SUBJOB_MAX] = {};
    const struct rank_run *end = allocation->runs + allocation->run_count;

    for (const struct rank_run *run = allocation->runs; run < end; run++) {
        long cpus = allocation->subjobs[run->subjob].resources.cpus_per_rank;
        ranks[run->node] += run->count;
        slots[run->node] += run->count * (kind == SLOT_IS_CPU && cpus ? cpus : 1);
        placed[run->subjob] += run->count;
        spread[run->subjob]++;
    }
    for (const struct rank_run *run = allocation->runs; run < end; run++) {
        long most = allocation->subjobs[run->subjob].resources.ranks_per_node;
        assert_true(!most || ranks[run->node] <= most);
        assert_true(!nodes
                    || slots[run->node] <= nodes[*allocation->nodes.items[run->node] - '0'].slots);
    }
    for (size_t i = 0; i < SUBJOB_MAX; i++) {
        long count = allocation->subjobs[i].count,
             wanted = allocation->subjobs[i].resources.node_count;
        assert_int_equal(placed[i], count);
        assert_true(!wanted || spread[i] == (wanted < count ? wanted : count));
    }
}

TEST(a_placement_keeps_to_slots_and_to_every_request)
{
    static char *const names[NODE_MAX] = {"0", "1", "2", "3", "4", "5"};
    size_t placed = 0;

    for (int round = 0; round < 5000; round++) {
        struct subjob subjobs[SUBJOB_MAX];
        struct service_node nodes[NODE_MAX];
        struct allocation allocation = {.subjobs = subjobs, .subjob_count = SUBJOB_MAX};
        struct error err;
        choose_subjobs(subjobs);
        for (size_t i = 0; i < NODE_MAX; i++)
            nodes[i] = (struct service_node){names[i], 1 + (long)random_below(8)};
        if (placement_fill(&allocation, nodes, NODE_MAX, SLOT_IS_CPU, &err) == 0) {
            assert_sound(&allocation, nodes, SLOT_IS_CPU);
            placed++;
        }
        allocation_clear(&allocation);
    }
    assert_in_range(placed, 2500, 4999);
}

static long option_value(const struct strv *command, const char *name)
{
    const char *value = strv_get(command, name);

    return value ? strtol(value, nullptr, 10) : 0;
}

static void grant_what_was_asked(struct allocation *allocation, const struct strv *command)
{
    long node_count = option_value(command, "--nodes");
    char *tasks =
        node_count ? xasprintf("%ld(x%ld)", option_value(command, "--ntasks-per-node"), node_count)
                   : xasprintf("%ld", option_value(command, "--ntasks"));
    struct strv names = {}, step = {};
    struct error err;

    do
        strv_add(&names, "n");
    while ((long)names.count < node_count);
    if (slurm_request_place(allocation, &names, tasks, &step, &err) < 0)
        fail_msg("%s", err.text);
    strv_clear(&step);
    strv_clear(&names);
    free(tasks);
}

TEST(what_slurm_is_asked_for_has_room_for_the_ranks)
{
    for (int round = 0; round < 5000; round++) {
        struct subjob subjobs[SUBJOB_MAX];
        struct allocation allocation = {
            .subjobs = subjobs, .subjob_count = SUBJOB_MAX, .job_name = "job"};
        struct strv command = {};
        struct error err;
        choose_subjobs(subjobs);
        if (slurm_request_options(&allocation, &command, &err) == 0) {
            grant_what_was_asked(&allocation, &command);
            assert_sound(&allocation, nullptr, SLOT_IS_RANK);
        } else {
            assert_contains(err.text, "change hostCount or -ppn");
        }
        strv_clear(&command);
        allocation_clear(&allocation);
    }
}

TEST(a_partitions_time_limit_is_read_in_each_form)
{
    struct subjob subjob = {.count = 1, .resources.wall_time = 26 * 3600};
    const struct allocation allocation = {.subjobs = &subjob, .subjob_count = 1};
    struct error err;

    assert_int_equal(slurm_request_check_time(&allocation, "infinite\n", &err), 0);
    assert_int_equal(slurm_request_check_time(&allocation, "1-02:00:00\n", &err), 0);
    assert_int_equal(slurm_request_check_time(&allocation, "1-01:59:00\n", &err), -1);
    assert_int_equal(slurm_request_check_time(&allocation, "23:00:00\n", &err), -1);
    assert_int_equal(slurm_request_check_time(&allocation, "30:00\n", &err), -1);
}

TEST(the_time_left_is_read_in_each_form)
{
    assert_true(slurm_time_left_parse("left=0:59\n") == 59);
    assert_true(slurm_time_left_parse("squeue: a warning\nleft=1:02:03\n") == 3723);
    assert_true(slurm_time_left_parse("left=2-00:00:01\n") == 172801);
    assert_true(slurm_time_left_parse("left=UNLIMITED\n") > 1e99);
    assert_true(slurm_time_left_parse("left=INVALID\n") < 0);
    assert_true(slurm_time_left_parse("") < 0);
}

static int judge(const char *squeue, const char *messages)
{
    struct slurm_status status = slurm_status_parse(squeue);
    struct verdict verdict;

    return slurm_judge("7", &status, messages, &verdict) ? (int)verdict.reason : -1;
}

TEST(endings_are_known_by_state_or_by_message)
{
    assert_int_equal(judge("RUNNING   |N/A   |None  \n", "srun: error: n1: task 1: Killed\n"), -1);
    assert_int_equal(judge("COMPLETING|N/A|None\n", ""), -1);
    assert_int_equal(judge("squeue: a warning\nTIMEOUT  |N/A|TimeLimit\n", ""), REASON_TIMEOUT);
    assert_int_equal(judge("RUNNING|2030-01-02T10:23:26|None\n", ""), REASON_PREEMPTED);
    assert_int_equal(judge("BOOT_FAIL|N/A|None\n", ""), REASON_NODE);
    assert_int_equal(judge("RUNNING|N/A|None\n", "Detected 1 oom-kill event(s) in StepId=7.0.\n"),
                     REASON_MEMORY);
    assert_int_equal(judge("", "*** STEP 7.0 ON n1 CANCELLED AT 10:23 DUE TO TIME LIMIT ***\n"),
                     REASON_TIMEOUT);
    assert_int_equal(judge("", "*** STEP 7.0 ON n1 CANCELLED AT 10:23 ***\n"), REASON_CANCELLED);
}

TEST(any_text_from_slurm_can_be_read)
{
    static const char *const pieces[] = {"|",       "\n",
                                         " ",       "2",
                                         "(x",      ")",
                                         ",",       "-",
                                         ":",       "99999999999999999999",
                                         "error: ", "Node failure on "};
    struct subjob subjob = {.count = 2, .resources.wall_time = 60};

    for (int round = 0; round < 20000; round++) {
        struct allocation allocation = {.subjobs = &subjob, .subjob_count = 1};
        struct strv names = {}, step = {};
        struct error text = {""}, err;
        for (size_t left = random_below(12); left; left--)
            error_format(&text, "%s%s", text.text, RANDOM_OF(pieces));
        strv_split(&names, "n1 n2", " ");
        if (slurm_request_place(&allocation, &names, text.text, &step, &err) == 0)
            assert_int_equal(allocation.nodes.count, 2);
        slurm_request_check_time(&allocation, text.text, &err);
        judge(text.text, text.text);
        slurm_explain_failure(text.text, &err);
        assert_true(err.text[0]);
        strv_clear(&names);
        strv_clear(&step);
        allocation_clear(&allocation);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_placement_keeps_to_slots_and_to_every_request),
        cmocka_unit_test(what_slurm_is_asked_for_has_room_for_the_ranks),
        cmocka_unit_test(a_partitions_time_limit_is_read_in_each_form),
        cmocka_unit_test(the_time_left_is_read_in_each_form),
        cmocka_unit_test(endings_are_known_by_state_or_by_message),
        cmocka_unit_test(any_text_from_slurm_can_be_read),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
