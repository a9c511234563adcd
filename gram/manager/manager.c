#include "gram/manager/manager.h"

#include "common/file.h"
#include "common/hex.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "gass/spool.h"
#include "gram/keeper.h"
#include "gram/manager/door.h"
#include "gram/manager/fences.h"
#include "gram/manager/input.h"
#include "gram/manager/job_proxy.h"
#include "gram/manager/nodes.h"
#include "gram/manager/programs.h"
#include "gram/manager/staging.h"
#include "gram/record.h"
#include "protocol/journal.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* After this long without a word from the launcher, its reading no longer paces the ranks. */
enum { DETACH_SECONDS = 10 };

enum phase { STAGING, PREPARING, AT_BARRIER, RUNNING, STOPPING, DONE, RECORDED };

struct life {
    struct manager manager;
    enum phase phase;
    bool recalling, journal_has_gap;
    struct task *recorder;
    struct task *deadline; /* of the barrier, and then of the run */
};

static bool must_stop(const struct manager *manager)
{
    const struct job_state *state = manager->state;

    return state->fatal || state->collected || job_state_site_is_over(state, manager->site);
}

static void write_record(void *context)
{
    const struct manager *manager = context;
    struct error err;

    if (record_write(manager->start.folder, manager->start.record, &err) < 0)
        keeper_log("job %s: %s", manager->name.text, err.text);
}

/* After the messages of the same step have gone out. The journal has the facts already. */
static void save_record(struct life *life)
{
    task_after(life->recorder, 0.001);
}

static enum phase finish_staging(struct life *life)
{
    struct manager *manager = &life->manager;

    if (must_stop(manager))
        return STOPPING;
    if (!staging_bring_in(manager->staging))
        return STAGING;
    nodes_prepare(manager->nodes);
    return PREPARING;
}

static enum phase check_in(struct life *life)
{
    struct manager *manager = &life->manager;

    if (must_stop(manager))
        return STOPPING;
    if (!nodes_are_ready(manager->nodes))
        return PREPARING;
    json_t *ready = nodes_describe(manager->nodes);
    json_object_set_new(ready, "name", json_text(manager->config->name));
    json_object_set_new(ready, "workdirs", programs_list_directories(manager->programs));
    staging_check_in(manager->staging, ready);
    manager_emit(manager, event_create(EVENT_READY, ready));
    task_after(life->deadline, manager->start.service->max_idle);
    return AT_BARRIER;
}

static enum phase pass_barrier(struct life *life)
{
    struct manager *manager = &life->manager;
    const json_t *release = manager->state->release;

    if (must_stop(manager))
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
    keeper_report_start(manager->name.text);
    return RUNNING;
}

static enum phase watch_ranks(struct life *life)
{
    return must_stop(&life->manager) || nodes_have_finished(life->manager.nodes) ? STOPPING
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

static bool launcher_is_gone(const struct manager *manager)
{
    unsigned launcher = PLAN_LAUNCHER(manager->plan);
    /* One that gave up while its submission was on the way will never know of us. */
    bool expected = !manager->plan->throwaway && overlay_has_heard_from(manager->overlay, launcher);

    return manager->start.submission->unattended
           || overlay_silence(manager->overlay, launcher)
                  > (expected ? manager->plan->lease : DETACH_SECONDS);
}

static bool is_wanted(const struct manager *manager)
{
    return !manager->start.revival || door_has_clients(manager->door);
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
    keeper_report_end(manager->name.text, state->first.code, state->first.message);
    return RECORDED;
}

/* Until then we relay for the others, and the launcher may come back for the output. */
static enum phase leave(struct life *life)
{
    struct manager *manager = &life->manager;
    bool needed = manager->start.revival ? is_wanted(manager)
                                         : !manager->state->collected && !launcher_is_gone(manager);

    if (manager->state->collected && !json_get_flag(manager->start.record, "collected")) {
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
                     "the job was still running after its time limit of %s",
                     duration_format(manager->plan->timeout).text);
    else
        manager_fail(manager, REASON_SITE, EXIT_GRIDRUN,
                     "it holds nodes at the barrier for only %s, and the other sites took longer",
                     duration_format(manager->start.service->max_idle).text);
}

static void declare_lost(struct manager *manager, unsigned site)
{
    json_t *event = event_failure(REASON_NETWORK, EXIT_GRIDRUN, "site %s: %s",
                                  job_state_site_name(manager->state, site),
                                  job_state_describe_loss(manager->state).text);

    json_object_set_new(event, "lost", json_integer(site));
    manager_emit(manager, event);
}

/* A site that has done its part stays for ours, and fails the job if it loses us. So if we hear
 * nobody at all, the job has failed without us. */
static bool is_cut_off(const struct manager *manager)
{
    bool is_awaited = false;

    for (unsigned site = 0; site < manager->plan->site_count; site++) {
        if (site == manager->site)
            continue;
        if (overlay_silence(manager->overlay, site) <= manager->plan->lease)
            return false;
        is_awaited |= job_state_site_takes_part(manager->state, site);
    }
    return is_awaited && launcher_is_gone(manager);
}

static void tick(void *context)
{
    struct life *life = context;
    struct manager *manager = &life->manager;
    const struct plan *plan = manager->plan;

    manager_wake(manager);
    if (manager->start.revival)
        return;
    for (unsigned site = 0; manager->state->release && site < plan->site_count; site++)
        if (!job_state_site_is_over(manager->state, site)
            && overlay_silence(manager->overlay, site) > plan->lease)
            declare_lost(manager, site);
    if (launcher_is_gone(manager) && life->phase < DONE && !manager->start.submission->unattended
        && (!manager->state->release || plan->throwaway))
        manager_fail(manager, REASON_NETWORK, EXIT_GRIDRUN, "it lost touch with gridrun");
    if (life->phase == RUNNING && is_cut_off(manager))
        manager_fail(manager, REASON_NETWORK, EXIT_GRIDRUN,
                     "it lost touch with gridrun and with every other site");
    if (life->phase == RUNNING)
        spool_pace_writers(manager->output,
                           overlay_silence(manager->overlay, PLAN_LAUNCHER(plan)) < DETACH_SECONDS);
    nodes_tick(manager->nodes);
}

/* What follows a gap is left out: an end without the failure before it would read as a success. */
static void write_journal(struct life *life, unsigned origin, const char *data, size_t size)
{
    struct manager *manager = &life->manager;

    if (life->journal_has_gap || journal_append(manager->start.journal, origin, data, size) == 0)
        return;
    life->journal_has_gap = true;
    if (life->phase < DONE)
        manager_fail(manager, REASON_SITE, EXIT_GRIDRUN,
                     "cannot write in %s: %m; ask the site to make room", manager->start.folder);
}

static void heard(void *context, unsigned origin, const char *data, size_t size)
{
    struct life *life = context;
    struct manager *manager = &life->manager;
    json_t *event = json_loadb(data, size, 0, NULL);

    job_state_fold(manager->state, origin, event);
    if (event_is(event, EVENT_FENCE))
        fences_hear(manager->fences, origin, event);
    else if (!life->recalling)
        write_journal(life, origin, data, size);
    if (event_is(event, EVENT_FAIL) && json_object_get(event, "grace"))
        nodes_allow_grace(manager->nodes, process_find_signal(json_get_string(event, "signal")),
                          json_number_value(json_object_get(event, "grace")));
    if (event_is(event, EVENT_ADDRESS))
        door_hear_address(manager->door, origin, event);
    if (event_is(event, EVENT_SIGNAL))
        nodes_signal(manager->nodes, process_find_signal(json_get_string(event, "name")));
    json_decref(event);
    manager_wake(manager);
}

static void link_changed(void *context, unsigned peer)
{
    door_review_link(((struct life *)context)->manager.door, peer);
}

static void output_has_room(void *context)
{
    nodes_resume_output(((struct manager *)context)->nodes);
}

static void told_to_end(void *context)
{
    manager_fail(context, REASON_CANCELLED, EXIT_BY_SIGNAL + SIGTERM,
                 "the job was cancelled at the site");
}

static int open_output(struct manager *manager, struct error *err)
{
    char *path = path_join(manager->start.folder, RECORD_OUTPUT_FILE);

    if (manager->start.revival || folder_create(manager->run_folder, S_IRWXU, err) == 0)
        manager->output = spool_open(path, output_has_room, manager, err);
    free(path);
    return manager->output ? 0 : -1;
}

static void create_parts(struct life *life)
{
    static const struct overlay_handlers handlers = {heard, tick, link_changed};
    struct manager *manager = &life->manager;

    manager->loop = loop_create();
    manager->advancer = task_create(manager->loop, advance, life);
    life->deadline = task_create(manager->loop, deadline_passed, life);
    life->recorder = task_create(manager->loop, write_record, manager);
    manager->state = job_state_create(manager->plan);
    manager->overlay =
        overlay_create(manager->loop, manager->site, PLAN_LAUNCHER(manager->plan) + 1,
                       journal_begin_incarnation(manager->start.journal), &handlers, life);
    manager->door = door_create(manager);
    manager->fences = fences_create(manager);
    manager->input = input_create(manager);
    manager->nodes = nodes_create(manager);
}

static void save_submission(struct manager *manager)
{
    char *path = path_join(manager->start.folder, RECORD_SUBMISSION_FILE);
    struct error err;

    if (json_write_file(path, manager->start.submitted, S_IRUSR | S_IWUSR, &err) < 0)
        manager_fail(manager, REASON_SITE, EXIT_GRIDRUN, "%s", err.text);
    free(path);
}

/* The nodes take longest, so they are started before the files and the key are seen to. */
static void begin(struct manager *manager)
{
    door_announce(manager->door);
    manager->programs = programs_create(manager);
    if (!must_stop(manager))
        nodes_launch(manager->nodes);
    manager->staging = staging_create(manager);
    manager->proxy = job_proxy_create(manager);
    journal_reserve(manager->start.journal);
    save_submission(manager);
    manager_wake(manager);
}

static void recall(void *context, unsigned origin, const char *text, size_t size)
{
    struct manager *manager = &((struct life *)context)->manager;

    if (origin == manager->site)
        overlay_broadcast(manager->overlay, text, size);
    else
        heard(context, origin, text, size);
}

static void revive(struct life *life)
{
    struct manager *manager = &life->manager;

    life->recalling = true;
    journal_replay(manager->start.journal, recall, life);
    life->recalling = false;
    if (!manager->state->sites[manager->site].done) {
        manager_fail(manager, REASON_SITE, EXIT_GRIDRUN,
                     "the job's manager was killed, or its host went down; run the job again");
        file_remove_tree(manager->run_folder);
        manager_emit(manager, event_create(EVENT_DONE, NULL));
    }
    spool_end(manager->output);
    /* The first to ask must not be told that a dead job is running. */
    life->phase = manager->state->fatal ? record_result(life) : DONE;
    /* Whoever had us revived connects first. */
    task_cancel(manager->advancer);
}

static void destroy_parts(struct life *life)
{
    struct manager *manager = &life->manager;

    if (task_is_pending(life->recorder))
        write_record(manager);
    task_destroy(life->recorder);
    keeper_unregister(manager->name.text);
    door_destroy(manager->door);
    nodes_destroy(manager->nodes);
    job_proxy_destroy(manager->proxy);
    staging_destroy(manager->staging);
    programs_destroy(manager->programs);
    input_destroy(manager->input);
    fences_destroy(manager->fences);
    spool_destroy(manager->output);
    overlay_destroy(manager->overlay);
    ranking_destroy(manager->ranking);
    job_state_destroy(manager->state);
    task_destroy(manager->advancer);
    task_destroy(life->deadline);
    free(manager->run_folder);
}

int manager_run(const struct manager_start *start)
{
    const struct submission *submission = start->submission;
    struct life life = {.manager = {
                            .start = *start,
                            .config = start->login->config,
                            .plan = &submission->plan,
                            .site = submission->site,
                            .name = plan_name_at(&submission->plan, submission->site),
                            .run_folder = path_join(start->folder, RECORD_RUN_FOLDER),
                        }};
    struct manager *manager = &life.manager;
    struct error err;

    process_raise_fd_limit();
    hex_random(SUBMISSION_KEY_BYTES, manager->node_key);
    create_parts(&life);
    struct task *on_term = task_on_signal(manager->loop, SIGTERM, told_to_end, manager);
    if (open_output(manager, &err) == 0) {
        if (start->revival)
            revive(&life);
        else
            begin(manager);
        event_base_dispatch(manager->loop);
    } else {
        keeper_log("job %s: %s", manager->name.text, err.text);
    }
    task_destroy(on_term);
    destroy_parts(&life);
    return 0;
}
