#include "launcher/check/layer_probes.h"

#include "common/util/file.h"
#include "common/util/hex.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "launcher/check/tester/contract.h"
#include "launcher/check/trial.h"

#include <string.h>
#include <sys/param.h>

enum { NONCE_BYTES = 8 };
static const double STEP_SECONDS = 60, PAIR_SECONDS = 10;

/* A site's own tester suits its architecture and its libc. */
static const char own_tester[] = "$(GLOBUS_LOCATION)/libexec/gridrun/" TESTER_PROGRAM;

/* The probe is a script, so it runs on any architecture. The nonce keeps it out of the cache. */
static char *write_probe(const struct check *check, const char *nonce, struct error *err)
{
    char *script = xasprintf("#!/bin/sh\n"
                             "echo %s\n"
                             "[ -x \"$1\" ] || echo 'no tester'\n",
                             nonce);
    char *path = trials_write(check->trials, "gridcheck-probe", script, err);

    free(script);
    return path;
}

static long count_occurrences(const char *text, const char *word)
{
    long count = 0;

    for (; (text = strstr(text, word)); text += strlen(word))
        count++;
    return count;
}

static size_t count_nodes(const json_t *report)
{
    const json_t *ranks = json_object_get(report, "ranks");
    json_t *nodes = json_object();

    for (size_t i = 0; i < json_array_size(ranks); i++)
        json_object_set_new(nodes, json_get_string(json_array_get(ranks, i), "node"), json_true());
    size_t count = json_object_size(nodes);
    json_decref(nodes);
    return count;
}

static bool judge_probe(struct check_site *site, const struct trial *trial, const char *nonce)
{
    long answers = count_occurrences(trial->output, nonce);
    size_t nodes = count_nodes(trial->report);

    /* A job that fails before its start may not have got as far as staging. */
    if (!trial->passed && trial->reason == REASON_STAGING)
        return check_fail(site, LAYER_STAGING, "%s", trial->why.text);
    if (trial->started)
        check_pass(site, LAYER_STAGING, "a new file arrived");
    if (!trial->passed)
        return check_fail(site, LAYER_BACKEND, "%s", trial->why.text);
    if (answers != site->ranks)
        return check_fail(site, LAYER_BACKEND, "the output of %ld ranks came back, out of %ld",
                          answers, site->ranks);
    return check_pass(site, LAYER_BACKEND, "%ld rank%s on %zu node%s", site->ranks,
                      site->ranks == 1 ? "" : "s", nodes, nodes == 1 ? "" : "s");
}

static bool choose_tester(struct check_site *site, const struct trial *probe)
{
    struct error err;

    if (!strstr(probe->output, "no tester"))
        site->tester = (struct location){PLACE_SITE, xstrdup(own_tester)};
    else
        site->tester = (struct location){PLACE_SUBMIT, path_of_component(TESTER_PROGRAM, &err)};
    return site->tester.path || check_fail(site, LAYER_SITE_MPI, "%s", err.text);
}

static void run_probe(struct check *check, const struct check_site *site,
                      const struct location *probe, struct trial *trial)
{
    struct job *job = xcalloc(1, sizeof *job);

    check_add_site(check, job, site, probe, own_tester);
    trial_run(check->trials, &(struct trial_request){.job = job, .seconds = STEP_SECONDS}, trial);
}

/* A single rank would send nothing within its site, so try two. Fall back to one if the site has no
 * room for a second. */
static void probe_with_spare_rank(struct check *check, struct check_site *site,
                                  const struct location *probe, struct trial *trial)
{
    site->has_spare_rank = true;
    site->ranks = 2;
    run_probe(check, site, probe, trial);
    if (trial->started || trial->reason == REASON_STAGING)
        return;
    trial_clear(trial);
    site->has_spare_rank = false;
    site->ranks = 1;
    run_probe(check, site, probe, trial);
}

static bool check_staging_and_backend(struct check *check, struct check_site *site)
{
    char nonce[2 * NONCE_BYTES + 1];
    struct trial trial;
    struct error err;

    check_say(check, "site %s: staging and back end", site->name);
    hex_random(NONCE_BYTES, nonce);
    struct location probe = {PLACE_SUBMIT, write_probe(check, nonce, &err)};
    if (!probe.path)
        return check_fail(site, LAYER_STAGING, "%s; set TMPDIR to a place with room", err.text);
    if (site->ranks == 1)
        probe_with_spare_rank(check, site, &probe, &trial);
    else
        run_probe(check, site, &probe, &trial);
    site->most_started = site->has_spare_rank ? site->ranks : site->model->count;
    bool passed = judge_probe(site, &trial, nonce) && choose_tester(site, &trial);
    trial_clear(&trial);
    free(probe.path);
    return passed;
}

static void check_site_mpi(struct check *check, struct check_site *site)
{
    struct job *job = xcalloc(1, sizeof *job);
    struct trial trial;

    check_say(check, "site %s: %s", site->name, findings_title(LAYER_SITE_MPI));
    check_add_site(check, job, site, &site->tester, "survey");
    trial_run(check->trials, &(struct trial_request){.job = job, .seconds = STEP_SECONDS}, &trial);
    char *mpi = trial_find_line(&trial, TESTER_MPI);
    if (trial.passed && mpi)
        check_pass(site, LAYER_SITE_MPI, "%s", mpi);
    else
        check_fail(site, LAYER_SITE_MPI, "%s",
                   trial.passed ? "the tester printed nothing" : trial.why.text);
    site->blacs = trial_find_line(&trial, TESTER_BLACS);
    site->routable_mpi = strstr(trial.output, "\n" TESTER_ROUTABLE "\n") ? xstrdup(mpi) : nullptr;
    free(mpi);
    trial_clear(&trial);
}

void layer_probes_check_site(struct check *check, struct check_site *site)
{
    if (check_staging_and_backend(check, site))
        check_site_mpi(check, site);
}

/* One rank a site is enough to test the links, and nothing else can then be to blame. */
static void measure(struct check *check, struct check_site *const *sites, size_t count,
                    struct trial *trial)
{
    struct job *job = xcalloc(1, sizeof *job);
    const size_t pairs = count * (count - 1) / 2;

    for (size_t i = 0; i < count; i++)
        strv_add(&check_add_subjob(job, sites[i], 1, &sites[i]->tester)->arguments, "measure");
    trial_run(check->trials,
              &(struct trial_request){.job = job,
                                      .seconds = STEP_SECONDS + PAIR_SECONDS * (double)pairs,
                                      .mpi = check_choose_mode(check)},
              trial);
}

static struct finding *add_pair(struct check *check, enum layer layer, const struct check_site *a,
                                const struct check_site *b, enum result result, const char *detail)
{
    return findings_add(&check->findings, layer, findings_name_sites(a->name, b->name), result,
                        detail);
}

static void record_speed(struct check *check, const struct check_site *a,
                         const struct check_site *b, const char *figures)
{
    char *rest;
    double latency = strtod(figures, &rest), rate = strtod(rest, nullptr);
    struct error detail;

    if (!(latency > 0 && latency < 1e6 && rate > 0 && rate < 1e15)) {
        add_pair(check, LAYER_SPEED, a, b, RESULT_FAIL, "the tester's figures make no sense");
        return;
    }
    error_format(&detail, "%.3f ms one way, %.1f MB/s", latency * 1e3, rate / 1e6);
    struct finding *finding = add_pair(check, LAYER_SPEED, a, b, RESULT_PASS, detail.text);
    finding->latency = latency;
    finding->rate = rate;
    check->longest_latency = MAX(check->longest_latency, latency);
}

/* `a` and `b` are places in `sites`, which took part in `trial`. */
static void record_pair(struct check *check, struct check_site *const *sites, size_t a, size_t b,
                        const struct trial *trial)
{
    char *label = xasprintf(TESTER_PAIR, a, b);
    char *exchanged = trial_find_line(trial, TESTER_EXCHANGED),
         *figures = trial_find_line(trial, label);
    const char *why = trial->passed ? "the tester printed no result" : trial->why.text;
    /* If the run failed after printing its figures, the fault was in shutting MPI down. */
    bool mpi_works = exchanged && (trial->passed || !figures);

    add_pair(check, LAYER_CROSS_MPI, sites[a], sites[b], mpi_works ? RESULT_PASS : RESULT_FAIL,
             mpi_works ? "messages pass both ways" : why);
    if (figures)
        record_speed(check, sites[a], sites[b], figures);
    else
        add_pair(check, LAYER_SPEED, sites[a], sites[b], exchanged ? RESULT_FAIL : RESULT_SKIP,
                 exchanged ? why : nullptr);
    free(figures);
    free(exchanged);
    free(label);
}

static void check_pair_alone(struct check *check, struct check_site *a, struct check_site *b)
{
    struct check_site *const pair[] = {a, b};
    struct trial trial;

    check_say(check, "sites %s and %s: %s", a->name, b->name, findings_title(LAYER_CROSS_MPI));
    measure(check, pair, 2, &trial);
    record_pair(check, pair, 0, 1, &trial);
    trial_clear(&trial);
}

/* One job tests all pairs. If it fails, each pair gets a job of its own, to find the bad one. */
static void check_sound_pairs(struct check *check, struct check_site *const *sites, size_t count)
{
    struct trial trial;

    check_say(check, "%zu sites: %s", count, findings_title(LAYER_CROSS_MPI));
    measure(check, sites, count, &trial);
    for (size_t a = 0; a < count; a++) {
        for (size_t b = a + 1; b < count; b++) {
            if (trial.passed || count == 2)
                record_pair(check, sites, a, b, &trial);
            else
                check_pair_alone(check, sites[a], sites[b]);
        }
    }
    if (!trial.passed && count > 2)
        findings_add(&check->findings, LAYER_CROSS_MPI, findings_name_sites(nullptr, nullptr),
                     RESULT_FAIL, trial.why.text);
    trial_clear(&trial);
}

void layer_probes_check_pairs(struct check *check)
{
    struct check_site *const end = check->sites + check->site_count, **sound = nullptr;
    size_t count = 0;

    for (struct check_site *site = check->sites; site < end; site++)
        if (!site->has_failed)
            *ARRAY_APPEND(sound, count) = site;
    if (count > 1)
        check_sound_pairs(check, sound, count);
    free(sound);
    for (struct check_site *a = check->sites; a < end; a++) {
        for (struct check_site *b = a + 1; b < end; b++) {
            if (!a->has_failed && !b->has_failed)
                continue;
            add_pair(check, LAYER_CROSS_MPI, a, b, RESULT_SKIP, nullptr);
            add_pair(check, LAYER_SPEED, a, b, RESULT_SKIP, nullptr);
        }
    }
}
