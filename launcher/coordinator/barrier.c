#include "launcher/coordinator/barrier.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gass/mpi_kinds.h"
#include "launcher/coordinator/explain.h"
#include "launcher/coordinator/report.h"
#include "launcher/site/site.h"
#include "protocol/mpi_mode.h"
#include "protocol/ranking.h"
#include "transport/gateway/rank_contract.h"

#include <sys/utsname.h>

bool barrier_is_complete(const struct run *run)
{
    for (size_t i = 0; i < run->plan.subjob_count; i++) {
        const struct plan_subjob *subjob = &run->plan.subjobs[i];
        if (!run->state->withdrawn[i] && !run->state->sites[subjob->site].ready
            && (subjob->start != START_NO_BARRIER || run->job->dry_run))
            return false;
    }
    return true;
}

static struct node_carrier read_carrier(void)
{
    char *path = path_of_component(RANK_CARRIER_NAME, &(struct error){""});
    struct utsname system = {};

    uname(&system);
    const struct node_carrier carrier = {.version = mpi_read_mpich_version(path),
                                         .machine = xstrdup(system.machine),
                                         .libc = mpi_read_needed_libc(path)};
    free(path);
    return carrier;
}

/* Fills in `release`, for CLEAR(). Fails the job if its sites' MPIs cannot work together. */
static int draft_release(struct run *run, struct event_release *release)
{
    struct error err;

    *release = job_state_list_withdrawn(run->state);
    if (mpi_mode_choose(run->state, read_carrier, release, &err) == 0)
        return 0;
    run_emit(run, event_failure(REASON_SITE, EXIT_GRIDRUN, "%s", err.text));
    return -1;
}

void barrier_release(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    struct event_release release;
    bool is_sound = draft_release(run, &release) == 0;
    struct ranking *ranking = ranking_create(&run->plan, &release);

    for (size_t i = 0; i < run->plan.subjob_count; i++)
        if (run->state->withdrawn[i])
            run_say(run, "%s; going on without sub-job %zu, which is loose",
                    run->state->withdrawn[i], i);
    front_link_send(run->front, FRONT_PROGRESS, 0, "");
    if (ranking->rank_count == 0) {
        run_emit(run, event_failure(REASON_SITE, EXIT_GRIDRUN,
                                    "none of the job's sub-jobs could start"));
    } else if (is_sound) {
        run_trace(run, "releasing %u ranks", ranking->rank_count);
        report_note_start(attempt->report, time_now());
        run_emit(run, MESSAGE_OF(event_release, &release));
    }
    ranking_destroy(ranking);
    CLEAR(event_release, &release);
}

static void describe_site(struct attempt *attempt, unsigned site)
{
    struct run *run = &attempt->run;
    const struct event_ready *ready = run->state->sites[site].ready;
    const char *name = site_name(attempt->sites[site]), *mpi;
    json_t *unused;

    if (!ready)
        return;
    run_say(run, "site %s can run its part%s%s", name, ready->note ? "; " : "",
            ready->note ? ready->note : "");
    json_object_foreach (ready->mpis, mpi, unused)
        run_say(run, "site %s: %s", name, mpi);
}

void barrier_finish_dry_run(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    bool explains = run->options->explain || run->options->draw;

    if (!attempt->checked_in)
        attempt->checked_in = time_monotonic();
    if (explains && !explain_is_ready(attempt))
        return;
    struct event_release release;
    bool is_sound = draft_release(run, &release) == 0;
    if (is_sound && explains)
        explain_print(attempt, &release);
    for (unsigned i = 0; !explains && i < run->plan.site_count; i++)
        describe_site(attempt, i);
    if (is_sound && !explains && release.carried)
        run_say(run, "the job would be carried");
    if (is_sound && !explains && release.undecided)
        run_say(run, "the job would be carried unless its ranks all load one MPICH on UCX");
    CLEAR(event_release, &release);
    if (!is_sound)
        return;
    for (size_t i = 0; i < run->plan.subjob_count; i++)
        if (run->state->withdrawn[i])
            run_say(run, "%s; sub-job %zu, which is loose, would be left out",
                    run->state->withdrawn[i], i);
    run_emit(run, MESSAGE(event_collected, .keep = false));
}

void barrier_send_stdin(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    struct ranking *ranking = ranking_create(&run->plan, run->state->release);

    if (run->plan.stdin_rank >= 0 && run->plan.stdin_rank < ranking->rank_count)
        site_send_stdin(attempt->sites[ranking->site_of[run->plan.stdin_rank]]);
    ranking_destroy(ranking);
}

void barrier_show_progress(struct attempt *attempt)
{
    struct error line = {""}, doing;

    for (size_t i = 0; i < attempt->run.plan.site_count; i++) {
        site_describe_progress(attempt->sites[i], &doing);
        error_format(&line, "%s%s%s: %s", line.text, i ? "; " : "", site_name(attempt->sites[i]),
                     doing.text);
    }
    front_link_send(attempt->run.front, FRONT_PROGRESS, 0, line.text);
}
