#include "protocol/state.h"

#include "common/test/unit.h"
#include "common/util/json.h"

enum { SITES = 3, RANKS_PER_SITE = 2, EVENT_MAX = 32 };

struct said {
    unsigned origin;
    json_t *event;
};

static struct plan_site sites[SITES] = {{.contact = "a"}, {.contact = "b"}, {.contact = "c"}};
static struct plan_subjob subjobs[SITES] = {
    {.site = 0, .count = RANKS_PER_SITE},
    {.site = 1, .count = RANKS_PER_SITE},
    {.site = 2, .count = RANKS_PER_SITE, .start = START_LOOSE_BARRIER},
};
static const struct plan plan = {
    .sites = sites, .site_count = SITES, .subjobs = subjobs, .subjob_count = SITES};

static void fold(struct job_state *state, unsigned origin, const char *text)
{
    json_t *event = json_loads(text, 0, nullptr);

    assert_non_null(event);
    job_state_fold(state, origin, event);
    json_decref(event);
}

static void end_rank(struct job_state *state, int clock, int rank, const char *how)
{
    char *text = xasprintf("{\"type\": \"exit\", \"clock\": %d, \"site\": \"s\", \"node\": \"n\", "
                           "\"ranks\": [{\"rank\": %d, \"world\": 0, %s}]}",
                           clock, rank, how);

    fold(state, (unsigned)rank / RANKS_PER_SITE, text);
    free(text);
}

TEST(a_non_zero_exit_sets_the_status_and_lets_the_others_run)
{
    struct job_state *job = job_state_create(&plan);

    fold(job, 0, "{\"type\": \"mpi\", \"world\": 0}");
    end_rank(job, 5, 3, "\"code\": 7, \"finalized\": true");
    assert_int_equal(job->first.code, 7);
    assert_false(job->fatal);
    job_state_destroy(job);
}

TEST(leaving_without_finalizing_is_fatal_only_once_mpi_is_used)
{
    struct job_state *job = job_state_create(&plan);

    end_rank(job, 2, 1, "\"code\": 0");
    assert_null(job->first.message);
    fold(job, 2, "{\"type\": \"mpi\", \"world\": 4}");
    assert_false(job->fatal);
    fold(job, 1, "{\"type\": \"mpi\", \"world\": 0}");
    assert_true(job->fatal);
    assert_int_equal(job->first.code, 1);
    assert_contains(job->first.message, "rank 1 on n exited with status 0 without calling");
    job_state_destroy(job);
}

TEST(the_first_failure_has_the_lowest_clock_and_then_rank)
{
    struct job_state *job = job_state_create(&plan);

    end_rank(job, 9, 0, "\"code\": 139, \"signal\": 11");
    end_rank(job, 8, 5, "\"code\": 259, \"aborted\": true");
    assert_int_equal(job->first.code, 3);
    end_rank(job, 8, 4, "\"code\": 256, \"aborted\": true");
    end_rank(job, 1, 2, "\"code\": 143, \"signal\": 15, \"stopped\": true");
    assert_int_equal(job->first.rank, 4);
    assert_int_equal(job->first.code, 1);
    assert_int_equal(job->first.reason, REASON_ABORT);
    job_state_destroy(job);
}

TEST(a_job_is_over_only_when_every_site_is)
{
    struct job_state *job = job_state_create(&plan);

    fold(job, 0, "{\"type\": \"done\"}");
    fold(job, SITES, "{\"type\": \"withdraw\", \"subjob\": 2, \"why\": \"late\"}");
    fold(job, SITES, "{\"type\": \"done\"}");
    assert_false(job_state_is_over(job));
    fold(job, 1, "{\"type\": \"done\"}");
    assert_true(job_state_is_over(job));
    job_state_destroy(job);
}

static json_t *random_end(int rank)
{
    size_t how = random_below(6);
    struct rank_end end = {.rank = rank,
                           .code = (int)random_below(3),
                           .finalized = how < 2,
                           .aborted = how == 2,
                           .stopped = how == 3,
                           .signal = how == 4 ? 9 : 0};

    return MESSAGE(event_exit, "s", "n", &end, 1);
}

/* At most one of each kind that a member says only once. Clocks collide often. */
static size_t make_history(struct said *history)
{
    size_t count = 0;

    for (int rank = 0; rank < SITES * RANKS_PER_SITE; rank++)
        history[count++] = (struct said){(unsigned)rank / RANKS_PER_SITE, random_end(rank)};
    for (unsigned member = 0; member <= SITES; member++) {
        json_t *failure = event_failure(REASON_NODE, 125, "cause %zu", random_below(2));
        json_object_set_new(failure, random_below(2) ? "lost" : "x",
                            json_integer((int)random_below(SITES)));
        history[count++] = (struct said){member, failure};
        history[count++] = (struct said){member, MESSAGE(event_mpi, 0)};
        history[count++] = (struct said){member, MESSAGE(event_done, .results = nullptr)};
        history[count++] =
            (struct said){member, MESSAGE(event_withdraw, 2, random_below(2) ? "p" : "q")};
    }
    history[count++] =
        (struct said){SITES, MESSAGE(event_release, .left_out = nullptr, .left_out_count = 0)};
    for (size_t i = count; i-- > 0;) {
        json_object_set_new(history[i].event, "clock", json_integer(1 + (int)random_below(4)));
        if (random_below(2)) {
            json_decref(history[i].event);
            history[i] = history[--count];
        }
    }
    return count;
}

static char *fold_shuffled(struct said *history, size_t count)
{
    struct job_state *job = job_state_create(&plan);
    json_t *seen = json_array();

    for (size_t i = 0; i < count; i++) {
        size_t pick = i + random_below(count - i);
        struct said next = history[pick], again = history[random_below(count)];
        history[pick] = history[i];
        history[i] = next;
        job_state_fold(job, next.origin, next.event);
        job_state_fold(job, again.origin, again.event);
    }
    for (unsigned site = 0; site < SITES; site++)
        json_array_append_new(seen,
                              json_pack("[bbs?ii]", job_state_site_is_over(job, site),
                                        job->sites[site].lost, job->withdrawn[site],
                                        job->exit_codes[site], job->exit_codes[SITES + site]));
    json_array_append_new(seen, json_pack("[obbiii]", failure_to_json(&job->first), job->fatal,
                                          job->release != nullptr, (int)job->clock,
                                          (int)job->first.rank, job->first.member));
    char *text = json_print(seen);
    json_decref(seen);
    job_state_destroy(job);
    return text;
}

TEST(any_order_and_repetition_of_events_gives_one_state)
{
    for (int trial = 0; trial < 2000; trial++) {
        struct said history[EVENT_MAX];
        size_t count = make_history(history);
        char *first = fold_shuffled(history, count), *second = fold_shuffled(history, count);
        assert_string_equal(first, second);
        free(first);
        free(second);
        while (count)
            json_decref(history[--count].event);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_non_zero_exit_sets_the_status_and_lets_the_others_run),
        cmocka_unit_test(leaving_without_finalizing_is_fatal_only_once_mpi_is_used),
        cmocka_unit_test(the_first_failure_has_the_lowest_clock_and_then_rank),
        cmocka_unit_test(a_job_is_over_only_when_every_site_is),
        cmocka_unit_test(any_order_and_repetition_of_events_gives_one_state),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
