#include "protocol/state.h"

#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "common/units.h"

#include <string.h>

enum { STATUS_MAX = 255 };

json_t *failure_to_json(const struct failure *failure)
{
    bool failed = failure->message;

    return json_pack("{ss si ss? so}", "state", failed ? "failed" : "done", "exit_code",
                     failure->code, "reason", failed ? failure_reason_name(failure->reason) : NULL,
                     "error", json_text(failure->message));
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
    free(kept->message);
    *kept = *candidate;
    kept->message = xstrdup(candidate->message);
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

/* `who` reads "site north: rank 3 on n01". */
static void fold_rank_end(struct job_state *state, struct failure failure, const char *who,
                          const json_t *end)
{
    int signal = (int)json_get_integer(end, "signal");
    struct error text;

    failure.message = text.text;
    if (json_get_flag(end, "aborted")) {
        error_format(&text, "%s aborted the job with code %d", who, failure.code);
        failure.reason = REASON_ABORT;
        fail_job(state, &failure);
        return;
    }
    if (signal) {
        error_format(&text, "%s was killed by %s", who, process_describe_signal(signal).text);
        failure.reason = REASON_SIGNAL;
        fail_job(state, &failure);
        return;
    }
    error_format(&text, "%s exited with status %d", who, failure.code);
    if (failure.code)
        keep_earlier(&state->first, &failure);
    if (json_get_flag(end, "finalized") || json_get_flag(end, "alone"))
        return;
    if (!failure.code)
        error_format(&text, "%s without calling MPI_Finalize, while other ranks use MPI",
                     text.text);
    struct world_state *world = find_world(state, json_get_integer(end, "world"));
    keep_earlier(&world->deserter, &failure);
    judge_world(state, world);
}

static const char *text_or(const json_t *event, const char *key, const char *otherwise)
{
    const char *text = json_get_string(event, key);

    return text ? text : otherwise;
}

static void fold_exit(struct job_state *state, unsigned origin, json_t *event)
{
    size_t i;
    json_t *end;

    json_array_foreach (json_object_get(event, "ranks"), i, end) {
        struct failure failure = {.clock = json_get_integer(event, "clock"),
                                  .rank = json_get_integer(end, "rank"),
                                  .member = origin,
                                  .reason = REASON_EXIT,
                                  .code = (int)(json_get_integer(end, "code") & STATUS_MAX)};
        struct error who;
        if ((size_t)failure.rank >= state->rank_limit)
            continue;
        state->exit_codes[failure.rank] = failure.code;
        if (json_get_flag(end, "stopped"))
            continue;
        error_format(&who, "site %s: rank %ld on %s", text_or(event, "site", "?"), failure.rank,
                     text_or(event, "node", "?"));
        fold_rank_end(state, failure, who.text, end);
    }
}

static void fold_mpi(struct job_state *state, UNUSED unsigned origin, json_t *event)
{
    struct world_state *world = find_world(state, json_get_integer(event, "world"));

    world->uses_mpi = true;
    judge_world(state, world);
}

static void fold_fail(struct job_state *state, unsigned origin, json_t *event)
{
    json_t *lost = json_object_get(event, "lost");
    json_t *site = lost ? lost : json_object_get(event, "site");

    keep_earlier(&state->first,
                 &(struct failure){
                     .clock = json_get_integer(event, "clock"),
                     .rank = -1,
                     .member = site ? (unsigned)json_integer_value(site) : origin,
                     .reason = failure_reason_parse(json_get_string(event, "reason")),
                     .code = (int)json_get_integer(event, "code"),
                     .message = (char *)text_or(event, "message", "the job failed"),
                 });
    state->fatal |= !json_get_flag(event, "gentle");
    if (lost && (size_t)json_integer_value(lost) < state->plan->site_count)
        state->sites[json_integer_value(lost)].lost = true;
}

static void fold_withdraw(struct job_state *state, UNUSED unsigned origin, json_t *event)
{
    size_t subjob = (size_t)json_get_integer(event, "subjob");
    const char *why = text_or(event, "why", "");

    if (subjob >= state->plan->subjob_count
        || (state->withdrawn[subjob] && strcmp(state->withdrawn[subjob], why) <= 0))
        return;
    free(state->withdrawn[subjob]);
    state->withdrawn[subjob] = xstrdup(why);
}

static void keep_event(json_t **kept, json_t *event)
{
    if (!*kept)
        *kept = json_incref(event);
}

static void fold_ready(struct job_state *state, unsigned origin, json_t *event)
{
    if (origin < state->plan->site_count)
        keep_event(&state->sites[origin].ready, event);
}

static void fold_waiting(struct job_state *state, unsigned origin, json_t *event)
{
    if (origin >= state->plan->site_count)
        return;
    json_t **kept = &state->sites[origin].waiting;
    if (json_get_integer(event, "serial") <= json_get_integer(*kept, "serial"))
        return;
    json_decref(*kept);
    *kept = json_incref(event);
}

static void fold_done(struct job_state *state, unsigned origin, json_t *event)
{
    if (origin < state->plan->site_count)
        keep_event(&state->sites[origin].done, event);
}

static void fold_release(struct job_state *state, UNUSED unsigned origin, json_t *event)
{
    keep_event(&state->release, event);
}

static void fold_collected(struct job_state *state, UNUSED unsigned origin, json_t *event)
{
    state->collected = true;
    state->stored |= !json_get_flag(event, "keep");
}

void job_state_fold(struct job_state *state, unsigned origin, json_t *event)
{
    static const struct {
        const char *type;
        void (*fold)(struct job_state *state, unsigned origin, json_t *event);
    } folds[] = {
        {EVENT_WAITING, fold_waiting}, {EVENT_READY, fold_ready}, {EVENT_WITHDRAW, fold_withdraw},
        {EVENT_RELEASE, fold_release}, {EVENT_MPI, fold_mpi},     {EVENT_EXIT, fold_exit},
        {EVENT_FAIL, fold_fail},       {EVENT_DONE, fold_done},   {EVENT_COLLECTED, fold_collected},
    };
    long clock = json_get_integer(event, "clock");

    if (clock > state->clock && clock < INT64_MAX / 2)
        state->clock = clock;
    for (size_t i = 0; i < COUNT_OF(folds); i++)
        if (event_is(event, folds[i].type))
            folds[i].fold(state, origin, event);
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

bool job_state_uses_mpi(const struct job_state *state, long world)
{
    for (size_t i = 0; i < state->world_count; i++)
        if (state->worlds[i].first_rank == world)
            return state->worlds[i].uses_mpi;
    return false;
}

json_t *job_state_list_withdrawn(const struct job_state *state)
{
    json_t *withdrawn = json_array();

    for (size_t i = 0; i < state->plan->subjob_count; i++)
        if (state->withdrawn[i])
            json_array_append_new(withdrawn, json_integer((json_int_t)i));
    return withdrawn;
}

const char *job_state_site_name(const struct job_state *state, unsigned site)
{
    return text_or(state->sites[site].ready, "name", state->plan->sites[site].contact);
}

void job_state_visit_placement(const struct job_state *state,
                               void (*visit)(void *context, const struct placement_run *run),
                               void *context)
{
    const struct plan *plan = state->plan;
    uint32_t *placed = xcalloc(plan->subjob_count, sizeof *placed);

    for (unsigned site = 0; site < plan->site_count; site++) {
        json_t *ready = state->sites[site].ready, *entry;
        size_t i;
        json_array_foreach (json_object_get(ready, "placement"), i, entry) {
            int subjob, node, count;
            if (json_unpack(entry, "[iii]", &subjob, &node, &count) < 0
                || (size_t)subjob >= plan->subjob_count || plan->subjobs[subjob].site != site
                || (uint32_t)count > plan->subjobs[subjob].count - placed[subjob])
                continue;
            const json_t *name = json_array_get(json_object_get(ready, "nodes"), (size_t)node);
            visit(context,
                  &(struct placement_run){site, (unsigned)node, (size_t)subjob, placed[subjob],
                                          (uint32_t)count, json_string_value(name)});
            placed[subjob] += (uint32_t)count;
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
        json_decref(state->sites[i].waiting);
        json_decref(state->sites[i].ready);
        json_decref(state->sites[i].done);
    }
    for (size_t i = 0; i < state->plan->subjob_count; i++)
        free(state->withdrawn[i]);
    for (size_t i = 0; i < state->world_count; i++)
        free(state->worlds[i].deserter.message);
    json_decref(state->release);
    free(state->first.message);
    free(state->worlds);
    free(state->exit_codes);
    free(state->withdrawn);
    free(state->sites);
    free(state);
}
