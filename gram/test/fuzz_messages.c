/* Damaged submissions, events and settings are refused with a reason, or make sense. */
#include "common/test/unit.h"
#include "common/util/json.h"
#include "gram/config.h"
#include "gram/manager/nodes/world_layout.h"
#include "gram/session/plain_job.h"
#include "gram/test/damage.h"
#include "protocol/submission.h"

enum { ROUNDS = 5000 };

static const char plain_job[] =
    "{\"name\": \"n\", \"service\": \"s\", \"timeout\": 5, \"subjobs\": ["
    " {\"count\": 2, \"executable\": \"a\", \"arguments\": [\"x\"], \"environment\": [\"A=b\"]},"
    " {\"executable\": {\"place\": \"site\", \"path\": \"b\"}, \"independent\": true, "
    "\"wall_time\": 1,"
    "  \"stdout\": [{\"place\": \"site\", \"path\": \"o\"}]}]}";

static const char *const events[] = {
    "{\"type\":\"ready\",\"clock\":1,\"name\":\"a\",\"nodes\":[\"n\"],\"placement\":[[0,0,2],[1,0,"
    "2]]}",
    "{\"type\":\"waiting\",\"clock\":1,\"serial\":1}",
    "{\"type\":\"withdraw\",\"clock\":2,\"subjob\":1,\"why\":\"w\"}",
    "{\"type\":\"release\",\"clock\":3,\"left_out\":[1]}",
    "{\"type\":\"mpi\",\"clock\":4,\"world\":0}",
    "{\"type\":\"exit\",\"clock\":5,\"site\":\"s\",\"node\":\"n\",\"ranks\":[{\"rank\":1,\"world\":"
    "0,\"code\":3,\"signal\":9}]}",
    "{\"type\":\"exit\",\"clock\":5,\"site\":\"s\",\"node\":\"n\",\"ranks\":[{\"rank\":3,\"world\":"
    "0,\"code\":0}]"
    "}",
    "{\"type\":\"fail\",\"clock\":6,\"reason\":\"node\",\"code\":125,\"message\":\"m\",\"lost\":1}",
    "{\"type\":\"done\",\"clock\":7,\"notes\":[\"x\"]}",
};

static const char settings[] =
    "[site]\nname = north ; a comment\nlisten = [::1]:2200\nspool = spool\nkeep = 2d\n"
    "accounts = self\nmax_jobs = 7\nmax_request = 1M\nworkdir = ~/w\n\n"
    "[jobmanager-ssh]\nbackend = ssh\nnodes = n1:2, n2\nremote_shell = ssh -p 22\n\n"
    "[environment]\nPath = /bin\n";

/* Returns whether it was accepted. */
static bool check_submission(json_t *json)
{
    struct error err = {""};
    struct submission *submission = submission_from_json(json, &err);

    if (!submission) {
        assert_true(err.text[0]);
        return false;
    }
    const struct plan *plan = &submission->plan;
    assert_in_range(submission->site, 0, plan->site_count - 1);
    assert_null(strchr(plan_name_at(plan, submission->site).text, '/'));
    for (size_t i = 0; i < plan->subjob_count; i++) {
        assert_in_range(plan->subjobs[i].site, 0, plan->site_count - 1);
        if (plan->subjobs[i].site == submission->site)
            assert_int_equal(submission->subjobs[i].count, plan->subjobs[i].count);
    }
    submission_destroy(submission);
    return true;
}

TEST(damaged_plain_jobs)
{
    size_t accepted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        struct error err = {""};
        json_t *body = damage_json(plain_job), *submission = plain_job_to_submission(body, &err);
        assert_true(submission || err.text[0]);
        accepted += submission && check_submission(submission);
        json_decref(submission);
        json_decref(body);
    }
    assert_in_range(accepted, ROUNDS / 50, ROUNDS / 2);
}

TEST(damaged_submissions)
{
    struct error err;
    json_t *body = json_loads(plain_job, 0, nullptr), *sound = plain_job_to_submission(body, &err);
    char *text = json_print(sound);
    size_t accepted = 0;

    assert_true(check_submission(sound));
    for (int round = 0; round < ROUNDS; round++) {
        json_t *submission = damage_json(text);
        accepted += check_submission(submission);
        json_decref(submission);
    }
    assert_in_range(accepted, ROUNDS / 50, ROUNDS * 3 / 4);
    free(text);
    json_decref(sound);
    json_decref(body);
}

static void check_run(void *context, const struct placement_run *run)
{
    const struct plan *plan = context;

    assert_in_range(run->subjob, 0, plan->subjob_count - 1);
    assert_in_range((uint64_t)run->offset + run->count, 0, plan->subjobs[run->subjob].count);
}

static void check_state(const struct job_state *job)
{
    struct ranking *ranking = ranking_create(job->plan, job->release);
    json_t *outcome = failure_to_json(&job->first);

    assert_non_null(outcome);
    assert_in_range(job->first.code, job->first.message != nullptr, 255);
    assert_true(job->first.message || !job->fatal);
    assert_non_null(job_state_site_name(job, 0));
    job_state_visit_placement(job, check_run, (void *)job->plan);
    if (ranking->subjobs[0].included) {
        struct world_layout layout = world_describe(job, ranking, ranking->subjobs[0].world);
        CLEAR(world_layout, &layout);
    }
    json_decref(outcome);
    ranking_destroy(ranking);
}

TEST(damaged_events)
{
    struct plan_site sites[] = {{.contact = "a"}, {.contact = "b"}};
    struct plan_subjob subjobs[] = {{.site = 0, .count = 2}, {.site = 1, .count = 2}};
    struct plan plan = {.sites = sites, .site_count = 2, .subjobs = subjobs, .subjob_count = 2};

    for (int round = 0; round < ROUNDS; round++) {
        struct job_state *job = job_state_create(&plan);
        for (int count = 0; count < 8; count++) {
            json_t *event = damage_json(RANDOM_OF(events));
            job_state_fold(job, (unsigned)random_below(PLAN_LAUNCHER(&plan) + 1), event);
            json_decref(event);
        }
        check_state(job);
        job_state_destroy(job);
    }
}

TEST(damaged_settings)
{
    size_t accepted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        struct error err;
        char *text = damage_text(settings);
        struct agent_config *config = agent_config_parse("/etc/a.conf", text, &err);
        if (config) {
            assert_true(config->spool[0] == '/' && config->max_jobs > 0 && config->keep >= 0);
            assert_non_null(config->services[0].backend);
            accepted++;
        } else {
            assert_contains(err.text, "/etc/a.conf:");
        }
        agent_config_destroy(config);
        free(text);
    }
    assert_in_range(accepted, ROUNDS / 50, ROUNDS * 3 / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_plain_jobs),
        cmocka_unit_test(damaged_submissions),
        cmocka_unit_test(damaged_events),
        cmocka_unit_test(damaged_settings),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
