/* Each part of a job's manager, tested alone: which messages it sends for those that it gets. */
#include "common/test/unit.h"
#include "common/util/json.h"
#include "gram/manager/network/lease.h"
#include "gram/manager/nodes/fences.h"
#include "gram/manager/staging/staged_files.h"

#include <event2/event.h>
#include <string.h>

enum { SITES = 2, RANKS_PER_SITE = 2 };

/* Site 0 of a job of two, whose events are folded and kept. */
struct bench {
    struct plan_site sites[SITES];
    struct plan_subjob subjobs[SITES];
    struct plan plan;
    struct submission submission;
    struct agent_config config;
    struct job_state *state;
    struct ranking *ranking;
    struct site_job job;
    json_t *emitted, *told;
};

static void emit(void *context, json_t *event)
{
    struct bench *bench = context;

    job_state_fold(bench->state, 0, event);
    json_array_append_new(bench->emitted, json_deep_copy(event));
    json_decref(event);
}

static void tell(void *context, const size_t *, size_t count, json_t *message)
{
    struct bench *bench = context;

    json_array_append_new(bench->told, json_pack("[io]", (int)count, json_deep_copy(message)));
    json_decref(message);
}

static void set_up(struct bench *bench, double lease)
{
    struct event_base *loop = loop_create();

    *bench = (struct bench){
        .sites = {{.contact = "north"}, {.contact = "south"}},
        .subjobs = {{.site = 0, .count = RANKS_PER_SITE}, {.site = 1, .count = RANKS_PER_SITE}},
        .config = {.name = "north"},
        .emitted = json_array(),
        .told = json_array()};
    bench->plan = (struct plan){.sites = bench->sites,
                                .site_count = SITES,
                                .subjobs = bench->subjobs,
                                .subjob_count = SITES,
                                .lease = lease};
    bench->state = job_state_create(&bench->plan);
    bench->ranking = ranking_create(&bench->plan, nullptr);
    bench->job = (struct site_job){.start = {.submission = &bench->submission},
                                   .config = &bench->config,
                                   .plan = &bench->plan,
                                   .loop = loop,
                                   .state = bench->state,
                                   .ranking = bench->ranking,
                                   .emit = emit,
                                   .context = bench};
}

static void tear_down(struct bench *bench)
{
    event_base_free(bench->job.loop);
    ranking_destroy(bench->ranking);
    job_state_destroy(bench->state);
    json_decref(bench->emitted);
    json_decref(bench->told);
}

static void enter(struct fences *fences, const char *key)
{
    json_t *puts = json_pack("[ss]", key, "value");

    fences_enter(fences, &(struct node_fence){.puts = puts, .complete = true});
    json_decref(puts);
}

static void hear(struct fences *fences, unsigned site, const char *key)
{
    json_t *puts = json_pack("[ss]", key, "value");

    fences_hear(fences, site, &(struct event_fence){.puts = puts, .complete = true});
    json_decref(puts);
}

static void assert_puts(const json_t *message, const char *expected)
{
    char *text = json_print(json_object_get(message, "puts"));

    assert_string_equal(text, expected);
    free(text);
}

TEST(a_fence_waits_for_every_node_and_then_for_every_site)
{
    struct bench bench;

    set_up(&bench, 60);
    struct fences *fences = fences_create(&bench.job, tell, &bench);
    for (size_t node = 0; node < 2; node++)
        fences_enrol(fences, bench.ranking->subjobs[0].world, false, node);
    enter(fences, "a");
    assert_int_equal(json_array_size(bench.emitted), 0);
    enter(fences, "b");
    assert_puts(json_array_get(bench.emitted, 0), "[\"a\",\"value\",\"b\",\"value\"]");
    hear(fences, 1, "first");
    hear(fences, 1, "of the next fence");
    assert_int_equal(json_array_size(bench.told), 0);
    hear(fences, 0, "ours");
    assert_int_equal(json_array_size(bench.told), 1);
    const json_t *told = json_array_get(bench.told, 0);
    assert_int_equal(json_integer_value(json_array_get(told, 0)), 2);
    assert_puts(json_array_get(told, 1), "[\"first\",\"value\",\"ours\",\"value\"]");
    fences_destroy(fences);
    tear_down(&bench);
}

static void release(struct bench *bench)
{
    json_t *event = MESSAGE(event_release, .left_out = nullptr);

    job_state_fold(bench->state, SITES, event);
    json_decref(event);
}

TEST(a_site_is_lost_only_after_the_release_and_a_whole_lease)
{
    struct bench bench;

    set_up(&bench, 3600);
    release(&bench);
    lease_tick(&bench.job, true, true);
    assert_false(bench.state->fatal);
    tear_down(&bench);

    set_up(&bench, -1);
    bench.submission.unattended = true;
    lease_tick(&bench.job, false, true);
    assert_false(bench.state->fatal);
    release(&bench);
    lease_tick(&bench.job, false, true);
    assert_true(bench.state->sites[1].lost);
    assert_int_equal(bench.state->first.reason, REASON_NETWORK);
    tear_down(&bench);
}

TEST(a_submit_host_that_relayed_is_blamed_for_the_silence_of_a_site)
{
    struct gateway_member members[] = {{}, {61, SITES, false}, {60, SITES, false}};
    struct bench bench;

    set_up(&bench, 60);
    release(&bench);
    bench.job.network.status = (struct gateway_status){members, SITES + 1, true, 0};
    lease_tick(&bench.job, true, true);
    assert_true(bench.state->sites[1].lost);
    assert_null(bench.state->first.site);
    assert_non_null(strstr(bench.state->first.message,
                           "the submit host relayed between sites north and south"));
    tear_down(&bench);
}

static bool no_failure_is_held(void *)
{
    return false;
}

TEST(an_output_that_fails_spares_the_ranks_and_later_ones_are_notes)
{
    static const struct staging_handlers handlers = {.hold_a_failure = no_failure_is_held};
    struct bench bench;

    set_up(&bench, 60);
    struct staged_files files = {.job = &bench.job, .nodes = &handlers};
    staged_files_fail_out(&files, "no room for %s", "a");
    staged_files_fail_out(&files, "no room for %s", "b");
    assert_false(bench.state->fatal);
    assert_string_equal(bench.state->first.message, "site north: no room for a");
    assert_string_equal(bench.state->first.site, "north");
    assert_string_equal(failure_cause(&bench.state->first), "no room for a");
    assert_int_equal(files.notes.count, 1);
    assert_string_equal(files.notes.items[0], "no room for b");
    strv_clear(&files.notes);
    tear_down(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fence_waits_for_every_node_and_then_for_every_site),
        cmocka_unit_test(a_site_is_lost_only_after_the_release_and_a_whole_lease),
        cmocka_unit_test(a_submit_host_that_relayed_is_blamed_for_the_silence_of_a_site),
        cmocka_unit_test(an_output_that_fails_spares_the_ranks_and_later_ones_are_notes),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
