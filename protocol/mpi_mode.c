#include "protocol/mpi_mode.h"

#include "common/util/memory.h"

#include <string.h>

/* What the sites have said of the worlds whose messages are routed. */
struct survey {
    const struct job_state *state;
    const struct ranking *ranking;
    const struct subjob_mpi *first; /* the first MPI that is known */
    bool has_unknown, carriers_differ, starts_early;
    const char *carrier;
    struct error obstacle; /* why the job cannot be direct; empty if nothing is known against it */
    struct error ban;      /* the same for being carried, as what the user can do about it */
};

static bool is_routed(const struct plan *plan, const struct ranking *ranking, struct world world)
{
    for (uint32_t i = 1; i < world.size; i++)
        if (ranking->site_of[world.first + i] != ranking->site_of[world.first])
            return true;
    return plan->route_tcp;
}

static const char *site_of(const struct survey *survey, const struct subjob_mpi *mpi)
{
    return job_state_site_name(survey->state, survey->state->plan->subjobs[mpi->subjob].site);
}

static void note_mpi(struct survey *survey, const struct subjob_mpi *mpi)
{
    const struct subjob_mpi *first = survey->first;

    if (!mpi->name)
        return;
    if (!mpi->routable)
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

static void note_libraries(struct survey *survey, size_t subjob)
{
    const struct job_state *state = survey->state;
    const struct event_ready *ready = state->sites[state->plan->subjobs[subjob].site].ready;
    bool is_known = ready;

    for (size_t i = 0; ready && i < ready->library_count; i++) {
        if (ready->libraries[i].subjob != subjob)
            continue;
        note_mpi(survey, &ready->libraries[i]);
        is_known = is_known && ready->libraries[i].name;
    }
    if (!is_known && state->loaded[subjob])
        note_mpi(survey, &state->loaded[subjob]->mpi);
    else if (!is_known)
        survey->has_unknown = true;
}

static void note_carriers(struct survey *survey, const struct event_ready *ready)
{
    for (size_t i = 0; i < ready->carrier_count; i++) {
        const struct node_carrier *carrier = &ready->carriers[i];
        if (carrier->obstacle)
            error_format(&survey->ban, "to be carried at site %s, %s", ready->name,
                         carrier->obstacle);
        else if (!carrier->version)
            error_format(&survey->ban,
                         "install gridrun with its carrier at site %s, or use one "
                         "MPICH on UCX at all sites",
                         ready->name);
        else if (!survey->carrier)
            survey->carrier = carrier->version;
        else if (strcmp(survey->carrier, carrier->version) != 0)
            survey->carriers_differ = true;
    }
}

/* Returns, by site and to free, whether it has ranks whose mode is being chosen. */
static bool *take_survey(struct survey *survey)
{
    const struct plan *plan = survey->state->plan;
    bool *concerned = xcalloc(plan->site_count, sizeof *concerned);
    int shared_is_routed = -1;

    for (size_t i = 0; i < plan->subjob_count; i++) {
        const struct ranked_subjob *ranked = &survey->ranking->subjobs[i];
        bool is_shared = is_in_shared_world(survey, i);
        if (is_shared && shared_is_routed < 0)
            shared_is_routed = is_routed(plan, survey->ranking, ranked->world);
        if (ranked->included && (is_shared ? shared_is_routed : plan->route_tcp)) {
            note_libraries(survey, i);
            concerned[plan->subjobs[i].site] = true;
        }
    }
    for (unsigned site = 0; site < plan->site_count; site++) {
        const struct event_ready *ready = survey->state->sites[site].ready;
        if (concerned[site] && (!ready || plan_site_starts_early(plan, site)))
            survey->starts_early = true;
        if (concerned[site] && ready)
            note_carriers(survey, ready);
    }
    return concerned;
}

static void check_fit(struct survey *survey, const struct node_carrier *sent,
                      const struct event_ready *ready)
{
    for (size_t i = 0; i < ready->carrier_count; i++) {
        const struct node_carrier *node = &ready->carriers[i];
        if (!node->version || strcmp(node->version, sent->version) == 0)
            continue;
        if (strcmp(node->machine, sent->machine) != 0 || strverscmp(node->libc, sent->libc) < 0)
            error_format(&survey->ban,
                         "the sites' carriers differ, and this host's needs %s with glibc %s where "
                         "site %s has %s with glibc %s; give all sites a carrier of one version",
                         sent->machine, sent->libc, ready->name, node->machine, node->libc);
    }
}

/* Returns the version of the submit host's carrier, to free, or nullptr. */
static char *offer_carrier(struct survey *survey, const bool *concerned, struct node_carrier sent)
{
    const struct job_state *state = survey->state;
    char *version = xstrdup(sent.version);

    if (!version)
        error_format(&survey->ban, "the sites' carriers differ, and this host has none to send "
                                   "them; install one build of gridrun at all sites");
    for (unsigned site = 0; version && site < state->plan->site_count; site++)
        if (concerned[site] && state->sites[site].ready)
            check_fit(survey, &sent, state->sites[site].ready);
    CLEAR(node_carrier, &sent);
    return version;
}

static int check_sites(const struct survey *survey, struct error *err)
{
    for (unsigned site = 0; site < survey->state->plan->site_count; site++) {
        const struct event_ready *ready = survey->state->sites[site].ready;
        if (ready && check_one_mpi(survey, ready, err) < 0)
            return -1;
    }
    return 0;
}

static int conclude(const struct survey *survey, struct event_release *release, struct error *err)
{
    const enum mpi_mode wish = survey->state->plan->mpi;
    const char *ban = survey->ban.text[0] ? survey->ban.text : nullptr;

    if (wish == MPI_MODE_CARRIED) {
        release->carried = true;
        return ban ? error_set(err, "the job cannot be carried: %s", ban) : 0;
    }
    if (wish == MPI_MODE_DIRECT)
        ban = "leave out --mpi direct";
    else if (!ban && survey->starts_early)
        ban = "give --mpi carried, since a site starts without the barrier";
    if (ban)
        return survey->obstacle.text[0] ? error_set(err, "%s; %s", survey->obstacle.text, ban) : 0;
    release->carried = survey->obstacle.text[0];
    release->undecided = !release->carried && survey->has_unknown;
    return 0;
}

int mpi_mode_choose(const struct job_state *state, struct node_carrier (*read_carrier)(void),
                    struct event_release *release, struct error *err)
{
    struct ranking *ranking = ranking_create(state->plan, release);
    struct survey survey = {.state = state, .ranking = ranking};
    bool *concerned = take_survey(&survey);
    char *sent =
        survey.carriers_differ ? offer_carrier(&survey, concerned, read_carrier()) : nullptr;
    int result = check_sites(&survey, err) < 0 ? -1 : conclude(&survey, release, err);

    if (release->carried || release->undecided)
        release->carrier = sent;
    else
        free(sent);
    free(concerned);
    ranking_destroy(ranking);
    return result;
}

enum mpi_mode mpi_mode_of_world(const struct job_state *state, const struct ranking *ranking,
                                struct world world)
{
    const struct event_release *release = state->release;
    struct survey survey = {.state = state, .ranking = ranking};

    if (state->plan->mpi == MPI_MODE_CARRIED)
        return MPI_MODE_CARRIED;
    if (!release || !(release->carried || release->undecided)
        || !is_routed(state->plan, ranking, world))
        return MPI_MODE_DIRECT;
    for (size_t i = 0; release->undecided && i < state->plan->subjob_count; i++)
        if (ranking->subjobs[i].included && ranking->subjobs[i].world.first == world.first)
            note_libraries(&survey, i);
    if (release->carried || survey.obstacle.text[0])
        return MPI_MODE_CARRIED;
    return survey.has_unknown ? MPI_MODE_AUTO : MPI_MODE_DIRECT;
}

bool mpi_mode_has_carried(const struct job_state *state, const struct ranking *ranking)
{
    for (size_t i = 0; state->release->undecided && i < state->plan->subjob_count; i++) {
        const struct ranked_subjob *ranked = &ranking->subjobs[i];
        if (ranked->included && ranked->first_rank == ranked->world.first
            && mpi_mode_of_world(state, ranking, ranked->world) == MPI_MODE_CARRIED)
            return true;
    }
    return state->release->carried;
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
