#include "protocol/state.h"

#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/units.h"

#include <string.h>

enum { STATUS_MAX = 255 };

/* Added to the clock of a rank's end that follows the warning. It then gives way to the failure
 * that the warning was about, which a site may take seconds to learn from its scheduler. It is
 * added twice for a rank that stops as it was asked to, which so gives way to a crash as well. */
static const long AFTER_WARNING = INT64_MAX / 4;

static struct error name_site(const char *site, const char *cause)
{
    struct error message;

    error_format(&message, "site %s: %s", site, cause);
    return message;
}

const char *failure_cause(const struct failure *failure)
{
    if (!failure->site)
        return failure->message;
    return failure->message + strnlen(failure->message, strlen(name_site(failure->site, "").text));
}

static void clear_failure(struct failure *failure)
{
    free(failure->message);
    free(failure->site);
}

json_t *failure_to_json(const struct failure *failure)
{
    bool failed = failure->message;

    return json_pack("{ss si ss? so}", "state", failed ? "failed" : "done", "exit_code",
                     failure->code, "reason",
                     failed ? failure_reason_name(failure->reason) : nullptr, "error",
                     json_text(failure->message));
}

/* The order is total, so that ties cannot depend on which event came first. */
static bool is_earlier(const struct failure *a, const struct failure *b)
{
    if (!b->message || a->clock != b->clock)
        return !b->message || a->clock < b->clock;
    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->member != b->member ? a->member < b->member : strcmp(a->message, b->message) < 0;
}

static void keep_earlier(struct failure *kept, const struct failure *candidate)
{
    if (!is_earlier(candidate, kept))
        return;
    clear_failure(kept);
    *kept = *candidate;
    kept->message = xstrdup(candidate->message);
    kept->site = xstrdup(candidate->site);
    if (kept->code <= 0 || kept->code > STATUS_MAX)
        kept->code = 1;
}

static void fail_job(struct job_state *state, const struct failure *failure)
{
    keep_earlier(&state->first, failure);
    state->fatal = true;
}

static struct world_state *find_world(struct job_state *state, long first_rank)
{
    for (size_t i = 0; i < state->world_count; i++)
        if (state->worlds[i].first_rank == first_rank)
            return &state->worlds[i];
    struct world_state *world = ARRAY_APPEND(state->worlds, state->world_count);
    world->first_rank = first_rank;
    return world;
}

static void judge_world(struct job_state *state, const struct world_state *world)
{
    if (world->uses_mpi && world->deserter.message)
        fail_job(state, &world->deserter);
}

static void keep_unsaved(struct job_state *state, const char *why)
{
    if (!state->unsaved || strcmp(state->unsaved, why) > 0)
        replace_text(&state->unsaved, xstrdup(why));
}

/* Programs say that they have saved and stopped with any status, and need not finalize. The others
 * may still be saving, so they run on. Status 0 means the same if the job has retries, since to
 * take unfinished work for a success is worse than one needless attempt. */
static void fold_warned_end(struct job_state *state, struct failure failure, const char *who,
                            const struct rank_end *end)
{
    struct error text;

    if (!failure.code && !end->aborted && !state->plan->retries)
        return;
    if (end->signal)
        error_format(&text,
                     "%s was killed by SIG%s, the warning of the time limit; have it catch that",
                     who, state->plan->signal);
    else
        error_format(&text, "%s stopped with status %d after the warning of the time limit", who,
                     failure.code);
    failure.message = text.text;
    failure.reason = REASON_TIMEOUT;
    failure.code = EXIT_TIME_LIMIT;
    keep_earlier(&state->first, &failure);
    state->fatal |= end->aborted;
    if (end->aborted)
        keep_unsaved(state, "a rank called MPI_Abort");
}

/* `who` reads "site north: rank 3 on n01". */
static void fold_rank_end(struct job_state *state, struct failure failure, const char *who,
                          const struct rank_end *end)
{
    struct error text;

    if (end->warned && failure.clock < AFTER_WARNING)
        failure.clock += AFTER_WARNING;
    if (end->warned && (!end->signal || end->signal == process_find_signal(state->plan->signal))) {
        failure.clock += failure.clock < 2 * AFTER_WARNING ? AFTER_WARNING : 0;
        fold_warned_end(state, failure, who, end);
        return;
    }
    failure.message = text.text;
    if (end->aborted) {
        error_format(&text, "%s aborted the job with code %d", who, failure.code);
        failure.reason = REASON_ABORT;
        fail_job(state, &failure);
        return;
    }
    if (end->signal) {
        error_format(&text, "%s was killed by %s", who, process_describe_signal(end->signal).text);
        failure.reason = REASON_SIGNAL;
        fail_job(state, &failure);
        return;
    }
    error_format(&text, "%s exited with status %d", who, failure.code);
    if (failure.code)
        keep_earlier(&state->first, &failure);
    if (end->finalized || end->alone)
        return;
    if (!failure.code)
        error_format(&text, "%s without calling MPI_Finalize, while other ranks use MPI",
                     text.text);
    struct world_state *world = find_world(state, end->world);
    keep_earlier(&world->deserter, &failure);
    judge_world(state, world);
}

/* One event, decoded, on its way into the state. */
struct folding {
    struct job_state *state;
    unsigned origin;
    long clock;
    union {
        struct event_waiting waiting;
        struct event_ready ready;
        struct event_withdraw withdraw;
        struct event_release release;
        struct event_mpi mpi;
        struct event_loaded loaded;
        struct event_exit exit;
        struct event_fail fail;
        struct event_warning warning;
        struct event_unsaved unsaved;
        struct event_done done;
        struct event_collected collected;
    } event;
};

static void fold_exit(struct folding *folding)
{
    const struct event_exit *event = &folding->event.exit;

    for (size_t i = 0; i < event->rank_count; i++) {
        const struct rank_end *end = &event->ranks[i];
        struct failure failure = {.clock = folding->clock,
                                  .rank = end->rank,
                                  .member = folding->origin,
                                  .reason = REASON_EXIT,
                                  .code = end->code & STATUS_MAX,
                                  .site = (char *)event->site};
        struct error who;
        if ((size_t)end->rank >= folding->state->rank_limit)
            continue;
        folding->state->exit_codes[end->rank] = failure.code;
        error_format(&who, "rank %ld on %s", end->rank, event->node);
        if (!end->stopped)
            fold_rank_end(folding->state, failure, name_site(event->site, who.text).text, end);
    }
}

static void fold_mpi(struct folding *folding)
{
    struct world_state *world = find_world(folding->state, folding->event.mpi.world);

    world->uses_mpi = true;
    judge_world(folding->state, world);
}

static void fold_fail(struct folding *folding)
{
    struct job_state *state = folding->state;
    const struct event_fail *event = &folding->event.fail;
    long site = event->lost != EVENT_NONE ? event->lost : event->site;

    keep_earlier(&state->first, &(struct failure){
                                    .clock = folding->clock,
                                    .rank = -1,
                                    .member = site != EVENT_NONE ? (unsigned)site : folding->origin,
                                    .reason = failure_reason_parse(event->reason),
                                    .code = event->code,
                                    .message = (char *)event->message,
                                    .site = (char *)event->site_name,
                                    .vanished = event->vanished || event->lost != EVENT_NONE,
                                });
    state->fatal |= !event->gentle;
    if ((size_t)event->lost < state->plan->site_count)
        state->sites[event->lost].lost = true;
}

static void fold_warning(struct folding *folding)
{
    folding->state->warned = true;
}

static void fold_unsaved(struct folding *folding)
{
    keep_unsaved(folding->state, folding->event.unsaved.why);
}

static void fold_withdraw(struct folding *folding)
{
    const struct event_withdraw *event = &folding->event.withdraw;
    char **withdrawn = folding->state->withdrawn;

    if (event->subjob < folding->state->plan->subjob_count
        && (!withdrawn[event->subjob] || strcmp(withdrawn[event->subjob], event->why) > 0))
        replace_text(&withdrawn[event->subjob], xstrdup(event->why));
}

/* Returns a copy on the heap, and leaves nothing in the original to clear. */
static void *move_event(struct folding *folding)
{
    void *kept = memcpy(xcalloc(1, sizeof folding->event), &folding->event, sizeof folding->event);

    memset(&folding->event, 0, sizeof folding->event);
    return kept;
}

static void drop_event(const struct schema *schema, void *kept)
{
    if (kept)
        schema_clear(schema, kept);
    free(kept);
}

/* nullptr if the event is the launcher's. */
static struct site_state *origin_of(const struct folding *folding)
{
    const struct job_state *state = folding->state;

    return folding->origin < state->plan->site_count ? &state->sites[folding->origin] : nullptr;
}

static void fold_ready(struct folding *folding)
{
    struct site_state *site = origin_of(folding);

    if (site && !site->ready)
        site->ready = move_event(folding);
}

static void fold_waiting(struct folding *folding)
{
    struct site_state *site = origin_of(folding);

    if (!site || (site->waiting && site->waiting->serial >= folding->event.waiting.serial))
        return;
    drop_event(&event_waiting_schema, site->waiting);
    site->waiting = move_event(folding);
}

static void fold_done(struct folding *folding)
{
    struct site_state *site = origin_of(folding);

    if (site && !site->done)
        site->done = move_event(folding);
}

static void fold_release(struct folding *folding)
{
    if (!folding->state->release)
        folding->state->release = move_event(folding);
}

static void fold_loaded(struct folding *folding)
{
    const struct job_state *state = folding->state;
    const size_t subjob = folding->event.loaded.mpi.subjob;

    if (subjob < state->plan->subjob_count && !state->loaded[subjob])
        state->loaded[subjob] = move_event(folding);
}

static void fold_collected(struct folding *folding)
{
    folding->state->collected = true;
    folding->state->stored |= !folding->event.collected.keep;
}

void job_state_fold(struct job_state *state, unsigned origin, json_t *event)
{
    static const struct {
        const struct schema *schema;
        void (*fold)(struct folding *folding);
    } folds[] = {
        {&event_waiting_schema, fold_waiting},   {&event_ready_schema, fold_ready},
        {&event_withdraw_schema, fold_withdraw}, {&event_release_schema, fold_release},
        {&event_mpi_schema, fold_mpi},           {&event_loaded_schema, fold_loaded},
        {&event_exit_schema, fold_exit},         {&event_fail_schema, fold_fail},
        {&event_done_schema, fold_done},         {&event_collected_schema, fold_collected},
        {&event_warning_schema, fold_warning},   {&event_unsaved_schema, fold_unsaved},
    };
    struct folding folding = {
        .state = state, .origin = origin, .clock = json_get_integer(event, "clock")};
    struct error ignored;

    if (folding.clock > state->clock && folding.clock < INT64_MAX / 2)
        state->clock = folding.clock;
    for (size_t i = 0; i < COUNT_OF(folds); i++) {
        if (!schema_is_type(folds[i].schema, event)
            || schema_decode(folds[i].schema, event, &folding.event, &ignored) < 0)
            continue;
        folds[i].fold(&folding);
        schema_clear(folds[i].schema, &folding.event);
    }
}

char *job_state_stamp(const struct job_state *state, json_t *event)
{
    json_object_set_new(event, "clock", json_integer(state->clock + 1));
    char *text = json_print(event);
    json_decref(event);
    return text;
}

bool job_state_site_takes_part(const struct job_state *state, unsigned site)
{
    for (size_t i = 0; i < state->plan->subjob_count; i++)
        if (state->plan->subjobs[i].site == site && !state->withdrawn[i])
            return true;
    return false;
}

bool job_state_site_is_over(const struct job_state *state, unsigned site)
{
    return state->sites[site].done || state->sites[site].lost
           || !job_state_site_takes_part(state, site);
}

bool job_state_is_over(const struct job_state *state)
{
    for (unsigned site = 0; site < state->plan->site_count; site++)
        if (!job_state_site_is_over(state, site))
            return false;
    return true;
}

bool job_state_may_start_alone(const struct job_state *state)
{
    bool was_queued = false;

    for (size_t i = 0; i < state->plan->subjob_count; i++) {
        const struct plan_subjob *subjob = &state->plan->subjobs[i];
        const struct site_state *site = &state->sites[subjob->site];
        if (subjob->start != START_STRICT_BARRIER || (!site->waiting && !site->ready))
            return false;
        was_queued = was_queued || site->waiting;
    }
    return was_queued && !state->plan->throwaway;
}

bool job_state_uses_mpi(const struct job_state *state, long world)
{
    for (size_t i = 0; i < state->world_count; i++)
        if (state->worlds[i].first_rank == world)
            return state->worlds[i].uses_mpi;
    return false;
}

struct event_release job_state_list_withdrawn(const struct job_state *state)
{
    struct event_release release = {};

    for (size_t i = 0; i < state->plan->subjob_count; i++)
        if (state->withdrawn[i])
            ARRAY_APPEND(release.left_out, release.left_out_count)->value = i;
    return release;
}

const char *job_state_site_name(const struct job_state *state, unsigned site)
{
    const struct event_ready *ready = state->sites[site].ready;

    return ready ? ready->name : state->plan->sites[site].contact;
}

void job_state_visit_placement(const struct job_state *state,
                               void (*visit)(void *context, const struct placement_run *run),
                               void *context)
{
    const struct plan *plan = state->plan;
    uint32_t *placed = xcalloc(plan->subjob_count, sizeof *placed);

    for (unsigned site = 0; site < plan->site_count; site++) {
        const struct event_ready *ready = state->sites[site].ready;
        for (size_t i = 0; ready && i < ready->run_count; i++) {
            const struct rank_run *run = &ready->placement[i];
            if (run->subjob >= plan->subjob_count || plan->subjobs[run->subjob].site != site
                || run->count > plan->subjobs[run->subjob].count - placed[run->subjob])
                continue;
            const char *name =
                run->node < ready->nodes.count ? ready->nodes.items[run->node] : nullptr;
            visit(context, &(struct placement_run){site, (unsigned)run->node, run->subjob,
                                                   placed[run->subjob], run->count, name});
            placed[run->subjob] += run->count;
        }
    }
    free(placed);
}

struct error job_state_describe_loss(const struct job_state *state)
{
    struct error why;

    error_format(&why,
                 "nothing was heard from it for %s; check the site and the network, or give a "
                 "longer --lease",
                 duration_format(state->plan->lease).text);
    return why;
}

struct job_state *job_state_create(const struct plan *plan)
{
    struct job_state *state = xcalloc(1, sizeof *state);

    state->plan = plan;
    state->sites = xcalloc(plan->site_count, sizeof *state->sites);
    state->withdrawn = xcalloc(plan->subjob_count, sizeof(char *));
    state->loaded = xcalloc(plan->subjob_count, sizeof(struct event_loaded *));
    for (size_t i = 0; i < plan->subjob_count; i++)
        state->rank_limit += plan->subjobs[i].count;
    state->exit_codes = xcalloc(state->rank_limit, sizeof(int));
    memset(state->exit_codes, -1, state->rank_limit * sizeof(int));
    return state;
}

void job_state_destroy(struct job_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < state->plan->site_count; i++) {
        drop_event(&event_waiting_schema, state->sites[i].waiting);
        drop_event(&event_ready_schema, state->sites[i].ready);
        drop_event(&event_done_schema, state->sites[i].done);
    }
    for (size_t i = 0; i < state->plan->subjob_count; i++) {
        free(state->withdrawn[i]);
        drop_event(&event_loaded_schema, state->loaded[i]);
    }
    for (size_t i = 0; i < state->world_count; i++)
        clear_failure(&state->worlds[i].deserter);
    drop_event(&event_release_schema, state->release);
    clear_failure(&state->first);
    free(state->unsaved);
    free(state->worlds);
    free(state->exit_codes);
    free(state->withdrawn);
    free(state->loaded);
    free(state->sites);
    free(state);
}
