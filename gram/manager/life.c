#include "gram/manager/life.h"

#include "common/file.h"
#include "common/json.h"
#include "common/units.h"
#include "gass/spool.h"
#include "gram/manager/job_proxy.h"
#include "gram/manager/network/connections.h"
#include "gram/manager/network/lease.h"
#include "gram/manager/nodes/nodes.h"
#include "gram/manager/staging/site_subjobs.h"
#include "gram/manager/staging/staging.h"
#include "gram/monitor_client.h"
#include "gram/record.h"

bool life_must_stop(const struct manager *manager)
{
    const struct job_state *state = manager->state;

    return state->fatal || state->collected || job_state_site_is_over(state, manager->site);
}

static void write_record(void *context)
{
    const struct manager *manager = context;
    struct error err;

    if (record_write(manager->start.folder, manager->start.record, &err) < 0)
        monitor_log("job %s: %s", manager->name.text, err.text);
}

/* After the messages of the same step have gone out. The journal has the facts already. */
static void save_record(struct life *life)
{
    task_after(life->recorder, 0.001);
}

static enum phase finish_staging(struct life *life)
{
    struct manager *manager = &life->manager;

    if (life_must_stop(manager))
        return STOPPING;
    if (!staging_bring_in(manager->staging))
        return STAGING;
    nodes_prepare(manager->nodes);
    return PREPARING;
}

static enum phase check_in(struct life *life)
{
    struct manager *manager = &life->manager;

    if (life_must_stop(manager))
        return STOPPING;
    if (!nodes_are_ready(manager->nodes))
        return PREPARING;
    json_t *ready = nodes_describe(manager->nodes);
    json_object_set_new(ready, "name", json_text(manager->config->name));
    json_object_set_new(ready, "workdirs", site_subjobs_list_directories(manager->programs));
    staging_check_in(manager->staging, ready);
    manager_emit(manager, event_create(EVENT_READY, ready));
    task_after(life->deadline, manager->start.service->max_idle);
    return AT_BARRIER;
}

static enum phase pass_barrier(struct life *life)
{
    struct manager *manager = &life->manager;
    const json_t *release = manager->state->release;

    if (life_must_stop(manager))
        return STOPPING;
    if ((!release && !plan_site_starts_early(manager->plan, manager->site))
        || job_proxy_is_awaited(manager->proxy) || manager->start.submission->dry_run)
        return AT_BARRIER;
    manager->ranking = ranking_create(manager->plan, json_object_get(release, "left_out"));
    nodes_start(manager->nodes);
    task_cancel(life->deadline);
    if (manager->plan->timeout)
        task_after(life->deadline, manager->plan->timeout);
    record_note_start(manager->start.record);
    save_record(life);
    monitor_report_start(manager->name.text);
    return RUNNING;
}

static enum phase watch_ranks(struct life *life)
{
    return life_must_stop(&life->manager) || nodes_have_finished(life->manager.nodes) ? STOPPING
                                                                                      : RUNNING;
}

static json_t *list_relays(const struct manager *manager)
{
    json_t *relays = json_array();

    for (unsigned site = 0; site < manager->plan->site_count; site++) {
        const struct overlay_detour *detour = overlay_detour(manager->overlay, site);
        if (!detour->bytes)
            continue;
        json_t *through = json_array();
        for (unsigned member = 0; member <= PLAN_LAUNCHER(manager->plan); member++)
            if (detour->through[member])
                json_array_append_new(through, json_integer(member));
        json_array_append_new(relays, json_pack("[iIo]", site, (json_int_t)detour->bytes, through));
    }
    return relays;
}

/* Every ending takes this path. */
static enum phase wind_up(struct life *life)
{
    struct manager *manager = &life->manager;

    task_cancel(life->deadline);
    spool_pace_writers(manager->output, false);
    nodes_stop(manager->nodes);
    if (!nodes_have_finished(manager->nodes) || !staging_wind_up(manager->staging))
        return STOPPING;
    spool_end(manager->output);
    job_proxy_wipe(manager->proxy);
    file_remove_tree(manager->run_folder);
    json_t *done = staging_conclude(manager->staging);
    json_object_set_new(done, "output_size", json_integer((json_int_t)spool_size(manager->output)));
    json_object_set_new(done, "relays", list_relays(manager));
    manager_emit(manager, event_create(EVENT_DONE, done));
    return DONE;
}

static bool is_wanted(const struct manager *manager)
{
    return !manager->start.revival || connections_has_clients(manager->connections);
}

static enum phase record_result(struct life *life)
{
    struct manager *manager = &life->manager;
    const struct job_state *state = manager->state;

    if (record_has_ended(manager->start.record))
        return RECORDED;
    if (!state->fatal && !state->collected && !job_state_is_over(state))
        return is_wanted(manager) ? DONE : RECORDED;
    record_note_end(manager->start.record, &state->first);
    save_record(life);
    monitor_report_end(manager->name.text, state->first.code, state->first.message);
    return RECORDED;
}

/* Until then we relay for the others, and the launcher may come back for the output. */
static enum phase leave(struct life *life)
{
    struct manager *manager = &life->manager;
    bool needed = manager->start.revival
                      ? is_wanted(manager)
                      : !manager->state->collected && !lease_launcher_is_gone(manager);

    if (manager->state->stored && !json_get_flag(manager->start.record, "collected")) {
        json_object_set_new(manager->start.record, "collected", json_true());
        save_record(life);
    }
    if (!needed && !spool_has_readers(manager->output) && nodes_are_released(manager->nodes))
        event_base_loopexit(manager->loop, NULL);
    return RECORDED;
}

static void advance(void *context)
{
    static enum phase (*const steps[])(struct life *) = {
        [STAGING] = finish_staging, [PREPARING] = check_in, [AT_BARRIER] = pass_barrier,
        [RUNNING] = watch_ranks,    [STOPPING] = wind_up,   [DONE] = record_result,
        [RECORDED] = leave,
    };
    struct life *life = context;

    staging_review(life->manager.staging);
    for (enum phase next; (next = steps[life->phase](life)) != life->phase;)
        life->phase = next;
}

static void deadline_passed(void *context)
{
    struct life *life = context;
    struct manager *manager = &life->manager;

    if (life->phase == RUNNING)
        manager_fail(manager, REASON_TIMEOUT, EXIT_TIME_LIMIT,
                     "the job was still running after its time limit of %s, which --timeout sets",
                     duration_format(manager->plan->timeout).text);
    else
        manager_fail(manager, REASON_SITE, EXIT_GRIDRUN,
                     "it holds nodes at the barrier for only %s, and the other sites took longer; "
                     "run the job when they are less busy, or ask this site to raise max_idle",
                     duration_format(manager->start.service->max_idle).text);
}

void life_begin(struct life *life)
{
    struct manager *manager = &life->manager;

    manager->advancer = task_create(manager->loop, advance, life);
    life->deadline = task_create(manager->loop, deadline_passed, life);
    life->recorder = task_create(manager->loop, write_record, manager);
}

void life_skip_to_end(struct life *life)
{
    struct manager *manager = &life->manager;

    /* The first to ask must not be told that a dead job is running. */
    life->phase = manager->state->fatal ? record_result(life) : DONE;
    /* Whoever had us revived connects first. */
    task_cancel(manager->advancer);
}

void life_flush(struct life *life)
{
    if (task_is_pending(life->recorder))
        write_record(&life->manager);
}

void life_clear(struct life *life)
{
    task_destroy(life->recorder);
    task_destroy(life->manager.advancer);
    task_destroy(life->deadline);
}
