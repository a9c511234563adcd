#include "launcher/check/tester_runs.h"

#include "common/util/memory.h"
#include "launcher/check/blacs.h"
#include "launcher/check/verdict.h"
#include "rsl/template.h"

#include <string.h>
#include <sys/param.h>

/* A tester's time limit: these seconds, plus this many crossings of the slowest link. */
static const double TESTER_SECONDS = 300, TESTER_CROSSINGS = 20000;

enum { STAGES_MAX = 5 };

/* The sites of one run: `count` of them from `first`, wrapping around. */
struct span {
    size_t first, count;
};

struct stage {
    enum layer layer;
    enum trial_routes routes;
    enum mpi_mode mpi;
};

static bool stays_in_site(struct stage stage)
{
    return stage.layer == LAYER_VENDOR_ROUTE
           || (stage.layer == LAYER_CARRIER && stage.routes == ROUTES_NATIVE);
}

static struct check_site *site_at(const struct check *check, struct span span, size_t index)
{
    return &check->sites[(span.first + index) % check->site_count];
}

static void run_job(struct check *check, struct job *job, struct stage stage, bool discards_output,
                    struct trial *trial)
{
    const double seconds = TESTER_SECONDS + TESTER_CROSSINGS * check->longest_latency;

    trial_run(check->trials,
              &(struct trial_request){job, stage.routes, seconds, discards_output, stage.mpi},
              trial);
}

static void run_traffic(struct check *check, struct span span, struct stage stage,
                        struct trial *trial)
{
    struct job *job = xcalloc(1, sizeof *job);

    for (size_t i = 0; i < span.count; i++) {
        const struct check_site *site = site_at(check, span, i);
        check_add_site(check, job, site, &site->tester,
                       stage.layer == LAYER_CARRIER && stage.routes == ROUTES_TCP ? "carrier"
                                                                                  : "traffic");
    }
    run_job(check, job, stage, true, trial);
}

/* Failing to start is not a site's fault if the run needs more ranks than it has started before. */
static void note_room(struct check *check, struct span span, long ranks, struct trial *trial)
{
    for (size_t i = 0; i < span.count; i++) {
        struct check_site *site = site_at(check, span, i);
        if (trial->started)
            site->most_started = MAX(site->most_started, ranks);
        else if (ranks > site->most_started)
            trial->lacked_room = true;
    }
    if (trial->lacked_room)
        error_prefix(&trial->why, "BLACS's tester could not start its %d ranks", BLACS_RANKS);
}

static void run_blacs(struct check *check, struct span span, struct stage stage,
                      struct trial *trial)
{
    struct job *job = xcalloc(1, sizeof *job);
    const long ranks = BLACS_RANKS / (long)span.count;

    *trial = (struct trial){};
    for (size_t i = 0; i < span.count; i++) {
        const struct check_site *site = site_at(check, span, i);
        struct location program = {PLACE_SITE, template_quote(site->blacs)};
        struct subjob *subjob = check_add_subjob(job, site, ranks, &program);
        free(program.path);
        if (blacs_prepare(check->trials, subjob, &trial->why) < 0) {
            job_destroy(job);
            return;
        }
    }
    run_job(check, job, stage, false, trial);
    blacs_judge(trial);
    note_room(check, span, ranks, trial);
}

/* Add `given`'s program, ranks and files, with the contact, setup and resources of `site`. */
static void add_moved(struct job *job, const struct subjob *given, const struct check_site *site)
{
    const struct subjob *model = site->model;
    struct subjob *subjob = ARRAY_APPEND(job->subjobs, job->subjob_count), borrowed = *given;

    borrowed.contact = model->contact;
    borrowed.setup = model->setup;
    borrowed.directory = model->directory;
    borrowed.username = model->username;
    borrowed.library_path = model->library_path;
    borrowed.resources = model->resources;
    subjob_inherit(subjob, &borrowed);
}

/* Copy the user's job. With `site`, copy only its sub-jobs; if `whole`, move the rest there too. */
static struct job *copy_job(const struct check *check, const struct check_site *site, bool whole)
{
    const struct job *given = check->command->job;
    struct job *job = xcalloc(1, sizeof *job);

    for (size_t i = 0; i < given->subjob_count; i++) {
        if (!site || site == &check->sites[check->site_of[i]]) {
            subjob_inherit(ARRAY_APPEND(job->subjobs, job->subjob_count), &given->subjobs[i]);
        } else if (whole) {
            add_moved(job, &given->subjobs[i], site);
        }
    }
    return job;
}

/* A program may need all its ranks, so a site that is tested alone first tries to run them all. If
 * it cannot start that many, it runs only its own share. */
static void run_program(struct check *check, struct span span, struct stage stage,
                        struct trial *trial)
{
    const struct check_site *alone =
        span.count < check->site_count ? site_at(check, span, 0) : nullptr;

    /* The program may have another MPI than the one that the sites offer by default. */
    if (stage.mpi == MPI_MODE_DIRECT && stage.layer != LAYER_VENDOR_ROUTE)
        stage.mpi = (enum mpi_mode)check->command->options.mpi;
    run_job(check, copy_job(check, alone, true), stage, true, trial);
    if (!alone || trial->started)
        return;
    trial_clear(trial);
    run_job(check, copy_job(check, alone, false), stage, true, trial);
    trial->lacked_room = trial->started && !trial->passed;
    if (trial->lacked_room)
        error_prefix(&trial->why, "it could not start all the ranks, and with only its own");
}

static const struct {
    const char *title;
    void (*run)(struct check *check, struct span span, struct stage stage, struct trial *trial);
    size_t most_sites;
} testers[] = {
    [TESTER_USE_BLACS] = {"BLACS's tester", run_blacs, BLACS_RANKS / 2},
    [TESTER_USE_TRAFFIC] = {"the traffic tester", run_traffic, SIZE_MAX},
    [TESTER_USE_PROGRAM] = {"the program", run_program, SIZE_MAX},
};

static json_t *name_span(const struct check *check, struct span span, struct stage stage)
{
    if (span.count == check->site_count && !stays_in_site(stage))
        return findings_name_sites(nullptr, nullptr);
    return findings_name_sites(site_at(check, span, 0)->name,
                               span.count > 1 ? site_at(check, span, 1)->name : nullptr);
}

static void record_run(struct check *check, enum tester tester, struct stage stage,
                       struct span span, const struct trial *trial)
{
    const size_t ranks = json_array_size(json_object_get(trial->report, "ranks"));
    struct error detail = trial->why;
    enum result result = RESULT_FAIL;

    if (trial->passed) {
        result = RESULT_PASS;
        error_format(&detail, "%s on %zu rank%s", testers[tester].title, ranks,
                     ranks == 1 ? "" : "s");
    } else if (trial->lacked_room) {
        result = RESULT_SKIP;
        detail.text[strcspn(detail.text, ";")] = '\0'; /* drop the advice, meant for gridrun */
    }
    findings_add(&check->findings, stage.layer, name_span(check, span, stage), result, detail.text);
}

static void run_span(struct check *check, enum tester tester, struct stage stage, struct span span)
{
    struct trial trial;

    check_say(check, "%s%s%s: %s over %s", span.count == 1 ? "site " : "",
              span.count == 1 ? site_at(check, span, 0)->name : "",
              span.count == 1 ? "" : "across sites", testers[tester].title,
              findings_title(stage.layer));
    testers[tester].run(check, span, stage, &trial);
    record_run(check, tester, stage, span, &trial);
    trial_clear(&trial);
}

static void run_stage(struct check *check, enum tester tester, struct stage stage)
{
    size_t width = stays_in_site(stage) ? 1 : MIN(testers[tester].most_sites, check->site_count);

    for (size_t first = 0; first < check->site_count; first += width)
        run_span(check, tester, stage, (struct span){first, width});
}

/* Returns the tester, or -1. */
static int choose_tester(const struct check *check, struct error *err)
{
    const enum tester wanted = check->command->tester;

    if (wanted != TESTER_AUTO && wanted != TESTER_USE_BLACS)
        return wanted;
    for (size_t i = 0; i < check->site_count; i++) {
        if (check->sites[i].blacs)
            continue;
        if (wanted == TESTER_AUTO)
            return TESTER_USE_TRAFFIC;
        return error_set(err,
                         "site %s has no xCbtest for its MPI; put BLACS's tester in its PATH with "
                         "--setup, or use --tester traffic",
                         check->sites[i].name);
    }
    return TESTER_USE_BLACS;
}

/* Returns the tester for the later stages. A verdict compares runs, so all must use one tester. */
static enum tester run_first_stage(struct check *check, enum tester tester, struct stage stage)
{
    struct findings *findings = &check->findings;
    const size_t before = findings->count;

    run_stage(check, tester, stage);
    if (tester != TESTER_USE_BLACS || check->command->tester != TESTER_AUTO
        || findings_fault(findings)
        || !findings_count(findings, stage.layer, stage.layer, RESULT_SKIP))
        return tester;
    findings_truncate(findings, before);
    run_stage(check, TESTER_USE_TRAFFIC, stage);
    return TESTER_USE_TRAFFIC;
}

/* The carrier alone can run only over the TCP route. If it fails there, it is tried within each
 * site, which takes no route. If that passes, the first failure was the route's. No other program
 * than gridrun's tester can leave out the translation. */
static void run_carrier_stage(struct check *check, struct stage stage)
{
    struct findings *findings = &check->findings;
    const size_t routed = findings->count;

    run_stage(check, TESTER_USE_TRAFFIC, stage);
    if (!findings_count(findings, LAYER_CARRIER, LAYER_CARRIER, RESULT_FAIL))
        return;
    stage.routes = ROUTES_NATIVE;
    run_stage(check, TESTER_USE_TRAFFIC, stage);
    if (findings_count(findings, LAYER_CARRIER, LAYER_CARRIER, RESULT_PASS) == check->site_count)
        findings->items[routed].layer = LAYER_TCP_ROUTE;
}

/* Each stage swaps one layer for another, or adds one. Returns how many there are. */
static size_t list_stages(const struct check *check, struct stage stages[static STAGES_MAX])
{
    const enum mpi_mode mode = check_choose_mode(check);
    size_t count = 0;

    stages[count++] = (struct stage){LAYER_VENDOR_ROUTE, ROUTES_NATIVE, MPI_MODE_DIRECT};
    if (mode == MPI_MODE_CARRIED) {
        stages[count++] = (struct stage){LAYER_CARRIER, ROUTES_TCP, mode};
        stages[count++] = (struct stage){LAYER_TRANSLATION, ROUTES_TCP, mode};
    } else {
        stages[count++] = (struct stage){LAYER_TCP_ROUTE, ROUTES_TCP, mode};
    }
    /* With only one site, the last two would repeat the first. */
    if (check->site_count > 1) {
        stages[count++] = (struct stage){LAYER_MIXED_ROUTES, ROUTES_NATIVE, mode};
        stages[count++] = (struct stage){LAYER_COLLECTIVES, ROUTES_WITH_COLLECTIVES, mode};
    }
    return count;
}

int tester_runs_check(struct check *check, struct error *err)
{
    struct stage stages[STAGES_MAX];
    const size_t count = list_stages(check, stages);

    if (check->command->tester == TESTER_NONE)
        return 0;
    if (findings_fault(&check->findings)) {
        for (size_t i = 0; i < count; i++)
            findings_add(&check->findings, stages[i].layer, findings_name_sites(nullptr, nullptr),
                         RESULT_SKIP, nullptr);
        return 0;
    }
    int tester = choose_tester(check, err);
    if (tester < 0)
        return -1;
    const size_t first = check->findings.count;
    tester = run_first_stage(check, tester, stages[0]);
    check->findings.tester = tester_names[tester];
    for (size_t i = 1; i < count; i++) {
        if (stages[i].layer == LAYER_CARRIER)
            run_carrier_stage(check, stages[i]);
        else
            run_stage(check, tester, stages[i]);
    }
    if (findings_count(&check->findings, LAYER_VENDOR_ROUTE, LAYER_COLLECTIVES, RESULT_SKIP)
        == check->findings.count - first)
        return error_set(err, "%s; use --tester traffic", check->findings.items[first].detail);
    verdict_reach(&check->findings);
    return 0;
}
