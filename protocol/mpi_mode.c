#include "protocol/mpi_mode.h"

#include <string.h>

/* What the sites have said of the worlds whose messages are routed. */
struct survey {
    const struct job_state *state;
    const struct ranking *ranking;
    const struct subjob_mpi *first; /* the first MPI that is known */
    bool has_unknown, lacks_carrier, carriers_differ, starts_early;
    const char *carrier;
    struct error obstacle; /* why the job cannot be direct; empty if nothing is known against it */
};

static bool is_routed(const struct plan *plan, const struct ranking *ranking, struct world world)
{
    for (uint32_t i = 1; i < world.size; i++)
        if (ranking->site_of[world.first + i] != ranking->site_of[world.first])
            return true;
    return plan->route_tcp;
}

bool mpi_mode_is_carried(const struct plan *plan, const struct event_release *release,
                         const struct ranking *ranking, struct world world)
{
    return plan->mpi == MPI_MODE_CARRIED
           || (release && release->carried && is_routed(plan, ranking, world));
}

static const char *site_of(const struct survey *survey, const struct subjob_mpi *mpi)
{
    return job_state_site_name(survey->state, survey->state->plan->subjobs[mpi->subjob].site);
}

static void note_mpi(struct survey *survey, const struct subjob_mpi *mpi)
{
    const struct subjob_mpi *first = survey->first;

    if (!mpi->name)
        survey->has_unknown = true;
    else if (!mpi->routable)
        error_format(&survey->obstacle,
                     "the %s at site %s is not an MPICH that uses UCX, so its messages cannot be "
                     "routed directly",
                     mpi->name, site_of(survey, mpi));
    else if (!first)
        survey->first = mpi;
    else if (strcmp(first->name, mpi->name) != 0)
        error_format(&survey->obstacle,
                     "some ranks use %s (at site %s) and others %s (at site %s), which cannot talk "
                     "directly",
                     first->name, site_of(survey, first), mpi->name, site_of(survey, mpi));
}

static bool is_in_shared_world(const struct survey *survey, size_t subjob)
{
    const struct plan *plan = survey->state->plan;

    return subjob < plan->subjob_count && survey->ranking->subjobs[subjob].included
           && !plan->subjobs[subjob].independent;
}

/* A site's ranks start their own MPI together, so it must be one MPI. */
static int check_one_mpi(const struct survey *survey, const struct event_ready *ready,
                         struct error *err)
{
    const char *first = nullptr;

    for (size_t i = 0; i < ready->library_count; i++) {
        const struct subjob_mpi *mpi = &ready->libraries[i];
        if (!mpi->name || !is_in_shared_world(survey, mpi->subjob))
            continue;
        if (first && strcmp(first, mpi->name) != 0)
            return error_set(err,
                             "site %s: some ranks would use %s and others %s; build a site's "
                             "programs with one MPI",
                             ready->name, first, mpi->name);
        first = mpi->name;
    }
    return 0;
}

static void note_subjob(struct survey *survey, size_t subjob)
{
    const struct plan *plan = survey->state->plan;
    unsigned site = plan->subjobs[subjob].site;
    const struct event_ready *ready = survey->state->sites[site].ready;

    if (!ready || plan_site_starts_early(plan, site))
        survey->starts_early = true;
    if (!ready)
        return;
    for (size_t i = 0; i < ready->library_count; i++)
        if (ready->libraries[i].subjob == subjob)
            note_mpi(survey, &ready->libraries[i]);
    if (!ready->carrier)
        survey->lacks_carrier = true;
    else if (!survey->carrier)
        survey->carrier = ready->carrier;
    else if (strcmp(survey->carrier, ready->carrier) != 0)
        survey->carriers_differ = true;
}

static int take_survey(struct survey *survey, struct error *err)
{
    const struct plan *plan = survey->state->plan;
    int shared_is_routed = -1;

    for (size_t i = 0; i < plan->subjob_count; i++) {
        const struct ranked_subjob *ranked = &survey->ranking->subjobs[i];
        bool is_shared = is_in_shared_world(survey, i);
        if (is_shared && shared_is_routed < 0)
            shared_is_routed = is_routed(plan, survey->ranking, ranked->world);
        if (ranked->included && (is_shared ? shared_is_routed : plan->route_tcp))
            note_subjob(survey, i);
    }
    for (unsigned site = 0; site < plan->site_count; site++) {
        const struct event_ready *ready = survey->state->sites[site].ready;
        if (ready && check_one_mpi(survey, ready, err) < 0)
            return -1;
    }
    return 0;
}

/* What the user can do about a job that is not allowed to be carried; nullptr if it is allowed. */
static const char *find_ban(const struct survey *survey)
{
    if (survey->state->plan->mpi == MPI_MODE_DIRECT)
        return "leave out --mpi direct";
    if (survey->lacks_carrier)
        return "install gridrun with its carrier at every site, or use one MPICH on UCX at all";
    return survey->starts_early ? "give --mpi carried, since a site starts without the barrier"
                                : nullptr;
}

int mpi_mode_choose(const struct job_state *state, char *(*read_carrier)(void),
                    struct event_release *release, struct error *err)
{
    struct ranking *ranking = ranking_create(state->plan, release);
    struct survey survey = {.state = state, .ranking = ranking};
    int result = take_survey(&survey, err);
    const char *ban = find_ban(&survey);

    if (state->plan->mpi == MPI_MODE_CARRIED)
        release->carried = true;
    else if (!ban)
        release->carried = survey.obstacle.text[0] || survey.has_unknown;
    else if (result == 0 && survey.obstacle.text[0])
        result = error_set(err, "%s; %s", survey.obstacle.text, ban);
    if (release->carried && survey.carriers_differ && !(release->carrier = read_carrier()))
        result = error_set(err, "the sites' carriers differ, and this host has none to send them; "
                                "install one build of gridrun at all sites");
    ranking_destroy(ranking);
    return result;
}

static const char *find_name(const struct subjob_mpi *list, size_t count, size_t subjob)
{
    for (size_t i = 0; i < count; i++)
        if (list[i].subjob == subjob && list[i].name)
            return list[i].name;
    return nullptr;
}

const char *mpi_mode_name_library(const struct job_state *state, size_t subjob)
{
    const struct site_state *site = &state->sites[state->plan->subjobs[subjob].site];
    const char *name =
        site->done ? find_name(site->done->libraries, site->done->library_count, subjob) : nullptr;

    if (name || !site->ready)
        return name;
    return find_name(site->ready->libraries, site->ready->library_count, subjob);
}
