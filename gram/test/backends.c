#include "common/test/unit.h"
#include "gram/backend/allocate/placement.h"
#include "gram/backend/allocate/slurm_outcome.h"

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
    long count = option_value(command, "--nodes");
    struct service_node nodes[NODE_MAX * SUBJOB_MAX];
    struct error err;

    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        nodes[i] = (struct service_node){
            "n", option_value(command, count ? "--ntasks-per-node" : "--ntasks")};
    if (placement_fill(allocation, nodes, count ? (size_t)count : 1, SLOT_IS_RANK, &err) < 0)
        fail_msg("%s", err.text);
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
        if (slurm_scheduler.write_request(&allocation, "", &command, &err) == 0) {
            grant_what_was_asked(&allocation, &command);
            assert_sound(&allocation, nullptr, SLOT_IS_RANK);
        } else {
            assert_contains(err.text, "change hostCount or -ppn");
        }
        strv_clear(&command);
        allocation_clear(&allocation);
    }
}

static int rehearse(const char *limit)
{
    struct subjob subjob = {.count = 1, .resources.wall_time = 26 * 3600};
    struct rehearsal rehearsal;
    struct error output;

    error_format(&output, "sbatch: Job 7 to start at 2030-01-02T10:23:26 in partition p\nlimit %s",
                 limit);
    return slurm_scheduler.read_rehearsal(
        &(struct allocation){.subjobs = &subjob, .subjob_count = 1}, output.text, &rehearsal);
}

TEST(a_partitions_time_limit_is_read_in_each_form)
{
    assert_int_equal(rehearse("infinite\n"), 0);
    assert_int_equal(rehearse("1-02:00:00\n"), 0);
    assert_int_equal(rehearse("1-01:59:00\n"), -1);
    assert_int_equal(rehearse("23:00:00\n"), -1);
    assert_int_equal(rehearse("30:00\n"), -1);
}

static int state_of(const struct scheduler *scheduler, const char *output)
{
    struct queue_status status = {};

    scheduler->read_status(output, &status);
    return status.state;
}

TEST(only_a_limit_on_the_job_itself_is_hopeless)
{
    assert_int_equal(
        state_of(&slurm_scheduler, "PENDING|N/A|N/A|5:00|QOSMaxWallDurationPerJobLimit\n"),
        QUEUE_HOPELESS);
    assert_int_equal(state_of(&slurm_scheduler, "CLUSTER: b\nPENDING|N/A|N/A|5:00|QOSMinGRES\n"),
                     QUEUE_HOPELESS);
    assert_int_equal(state_of(&slurm_scheduler, "PENDING|N/A|N/A|5:00|QOSMaxJobsPerUserLimit\n"),
                     QUEUE_WAITING);
    assert_int_equal(
        state_of(&slurm_scheduler, "squeue: error: Unable to contact slurm controller\n"),
        QUEUE_UNKNOWN);
    assert_int_equal(
        state_of(&pbs_scheduler, "    job_state = Q\n    comment = Can Never Run: no\n"),
        QUEUE_HOPELESS);
    assert_int_equal(state_of(&pbs_scheduler, "    job_state = Q\n    comment = Not Running: no\n"),
                     QUEUE_WAITING);
    assert_int_equal(state_of(&pbs_scheduler, "qstat: Unknown Job Id 7.pbs\n"), QUEUE_GONE);
}

TEST(pbs_is_asked_for_a_chunk_a_node)
{
    struct subjob subjob = {
        .count = 6,
        .resources = {.ranks_per_node = 3, .cpus_per_rank = 2, .memory_per_rank = 1 << 20}};
    struct allocation allocation = {.subjobs = &subjob, .subjob_count = 1, .job_name = "job"};
    struct strv command = {};
    struct error err;

    assert_int_equal(pbs_scheduler.write_request(&allocation, "", &command, &err), 0);
    assert_string_equal(strv_get(&command, "select"), "2:mpiprocs=3:ncpus=6:mem=3072kb");
    assert_string_equal(strv_get(&command, "place"), "scatter");
    strv_clear(&command);
}

TEST(the_time_left_is_read_in_each_form)
{
    assert_true(slurm_read_duration("0:59\n") == 59);
    assert_true(slurm_read_duration("1:02:03\n") == 3723);
    assert_true(slurm_read_duration("2-00:00:01\n") == 172801);
    assert_true(slurm_read_duration("UNLIMITED\n") > 1e99);
    assert_true(slurm_read_duration("INVALID\n") < 0);
    assert_true(slurm_read_duration("") < 0);
}

static int judge(const char *squeue, const char *messages)
{
    struct verdict verdict;

    return slurm_judge("7", squeue, messages, &verdict) ? (int)verdict.reason : -1;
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

TEST(any_text_from_a_scheduler_can_be_read)
{
    static const char *const pieces[] = {"|",
                                         "\n",
                                         " ",
                                         "2",
                                         "(x",
                                         ")",
                                         ",",
                                         "-",
                                         ":",
                                         "99999999999999999999",
                                         "\nerror reason",
                                         " job_state = ",
                                         "PENDING",
                                         "Node failure on "};
    const struct scheduler *const schedulers[] = {&slurm_scheduler, &grid_engine_scheduler,
                                                  &pbs_scheduler};

    for (int round = 0; round < 20000; round++) {
        struct error text = {""};
        for (size_t left = random_below(12); left; left--)
            error_format(&text, "%s%s", text.text, RANDOM_OF(pieces));
        assert_in_range(state_of(RANDOM_OF(schedulers), text.text), QUEUE_UNKNOWN, QUEUE_GONE);
        assert_in_range(rehearse(text.text) + 1, 0, 1);
        assert_int_equal(judge(text.text, text.text) >= 0,
                         strstr(text.text, "Node failure on ") != nullptr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_placement_keeps_to_slots_and_to_every_request),
        cmocka_unit_test(what_slurm_is_asked_for_has_room_for_the_ranks),
        cmocka_unit_test(a_partitions_time_limit_is_read_in_each_form),
        cmocka_unit_test(the_time_left_is_read_in_each_form),
        cmocka_unit_test(only_a_limit_on_the_job_itself_is_hopeless),
        cmocka_unit_test(pbs_is_asked_for_a_chunk_a_node),
        cmocka_unit_test(endings_are_known_by_state_or_by_message),
        cmocka_unit_test(any_text_from_a_scheduler_can_be_read),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
