/* The one place that knows all the parts of a manager: it wires them together, passes the job's
 * events to them, and takes the job through its phases. */
#include "gram/manager/manager.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "gram/manager/api.h"
#include "gram/manager/network/gateway_client.h"
#include "gram/manager/network/lease.h"
#include "gram/monitor_client.h"
#include "gram/spool/local_results.h"
#include "gram/spool/results.h"
#include "gram/spool/site_record.h"
#include "protocol/journal.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum phase { STAGING, PREPARING, AT_BARRIER, RUNNING, STOPPING, DONE, RECORDED };

struct manager {
    struct site_job job;
    struct job_state *state;
    struct ranking *ranking;
    struct api parts;
    struct site_subjobs *subjobs;
    struct gateway_client *gateway;

    enum phase phase;
    bool recalling, journal_has_gap;
    struct task *recorder, *ticker;
    struct task *deadline; /* of the barrier */
};

/* The phases. Each function returns the next phase, or the current one while it must wait. */

/* The job has no more use for this site's ranks. */
static bool must_stop(const struct manager *manager)
{
    const struct job_state *state = manager->state;

    return state->fatal || state->collected || job_state_site_is_over(state, manager->job.site);
}

static void write_record(void *job)
{
    site_job_save_record(job);
}

/* The short delay lets this step's messages go out first. It is safe, since the journal already has
 * the same facts. */
static void save_record_soon(struct manager *manager)
{
    task_after(manager->recorder, 0.001);
}

static enum phase finish_staging(struct manager *manager)
{
    if (must_stop(manager))
        return STOPPING;
    if (!staging_bring_in(manager->parts.staging))
        return STAGING;
    nodes_prepare(manager->parts.nodes, staging_stamp(manager->parts.staging));
    return PREPARING;
}

static enum phase check_in(struct manager *manager)
{
    if (must_stop(manager))
        return STOPPING;
    if (!nodes_are_ready(manager->parts.nodes))
        return PREPARING;
    struct event_ready ready = {.name = manager->job.config->name,
                                .workdirs = site_subjobs_list_directories(manager->subjobs)};
    nodes_describe(manager->parts.nodes, &ready);
    staging_check_in(manager->parts.staging, &ready);
    site_job_emit(&manager->job, MESSAGE_OF(event_ready, &ready));
    json_decref(ready.workdirs);
    if (nodes_barrier_limit(manager->parts.nodes))
        task_after(manager->deadline, nodes_barrier_limit(manager->parts.nodes));
    return AT_BARRIER;
}

static enum phase pass_barrier(struct manager *manager)
{
    struct site_job *job = &manager->job;

    if (must_stop(manager))
        return STOPPING;
    if ((!job->state->release && !plan_site_starts_early(job->plan, job->site))
        || job_proxy_is_awaited(manager->parts.proxy) || job->start.submission->dry_run)
        return AT_BARRIER;
    job->ranking = manager->ranking = ranking_create(job->plan, job->state->release);
    nodes_start(manager->parts.nodes, job_proxy_text(manager->parts.proxy));
    task_cancel(manager->deadline);
    record_note_start(job->start.record);
    save_record_soon(manager);
    monitor_report_start(job->name.text);
    return RUNNING;
}

static enum phase watch_ranks(struct manager *manager)
{
    nodes_announce_modes(manager->parts.nodes);
    return must_stop(manager) || nodes_have_finished(manager->parts.nodes) ? STOPPING : RUNNING;
}

/* Every ending takes this path. */
static enum phase wind_up(struct manager *manager)
{
    struct api *parts = &manager->parts;

    task_cancel(manager->deadline);
    spool_pace_writers(parts->output, false);
    nodes_stop(parts->nodes);
    if (!nodes_have_finished(parts->nodes) || !staging_wind_up(parts->staging))
        return STOPPING;
    const struct event_done *traffic = gateway_client_tally(manager->gateway);
    if (!traffic)
        return STOPPING;
    struct event_done done = {};
    spool_end(parts->output);
    job_proxy_wipe(parts->proxy);
    file_remove_tree(manager->job.run_folder);
    staging_conclude(parts->staging, &done);
    nodes_conclude(parts->nodes, &done);
    done.output_size = spool_size(parts->output);
    if (manager->job.start.login->kind != SITE_AGENT)
        local_results_note(manager->job.start.folder, done.results);
    site_job_emit(&manager->job,
                  MESSAGE(event_done, done.notes, done.results, done.output_size, traffic->relays,
                          traffic->relay_count, traffic->links, traffic->link_count, done.libraries,
                          done.library_count, .idle_seconds = done.idle_seconds));
    CLEAR(event_done, &done);
    return DONE;
}

static bool is_wanted(const struct manager *manager)
{
    const struct site_job *job = &manager->job;

    return !job->network.is_down && (!job->start.recovery || job->network.callers.clients);
}

static enum phase record_result(struct manager *manager)
{
    const struct site_job *job = &manager->job;
    const struct job_state *state = manager->state;

    if (record_has_ended(job->start.record))
        return RECORDED;
    if (!state->fatal && !state->collected && !job_state_is_over(state))
        return is_wanted(manager) ? DONE : RECORDED;
    record_note_end(job->start.record, &state->first);
    save_record_soon(manager);
    monitor_report_end(job->name.text, state->first.code, state->first.message);
    return RECORDED;
}

/* Exit once nobody needs this manager. Until then it relays for other sites, and the launcher may
 * come back for the output. */
static enum phase leave(struct manager *manager)
{
    const struct site_job *job = &manager->job;
    bool needed =
        is_wanted(manager)
        && (job->start.recovery || (!job->state->collected && !lease_launcher_is_gone(job)));

    if (job->state->stored && !json_get_flag(job->start.record, "collected")) {
        json_object_set_new(job->start.record, "collected", json_true());
        save_record_soon(manager);
    }
    if (!needed && !spool_has_readers(manager->parts.output) && !results_are_being_removed()
        && nodes_are_released(manager->parts.nodes))
        event_base_loopexit(job->loop, nullptr);
    return RECORDED;
}

static void advance(void *context)
{
    static enum phase (*const steps[])(struct manager *) = {
        [STAGING] = finish_staging, [PREPARING] = check_in, [AT_BARRIER] = pass_barrier,
        [RUNNING] = watch_ranks,    [STOPPING] = wind_up,   [DONE] = record_result,
        [RECORDED] = leave,
    };
    struct manager *manager = context;

    staging_review(manager->parts.staging);
    for (enum phase next; (next = steps[manager->phase](manager)) != manager->phase;)
        manager->phase = next;
    nodes_review(manager->parts.nodes);
}

static void deadline_passed(void *context)
{
    const struct manager *manager = context;
    const struct site_job *job = &manager->job;

    site_job_fail(job, REASON_SITE, EXIT_GRIDRUN,
                  "it holds nodes at the barrier for only %s, and the other sites took longer; "
                  "run the job when they are less busy, or ask this site to raise max_idle",
                  duration_format(nodes_barrier_limit(manager->parts.nodes)).text);
}

/* The job's events. */

static void heard(void *context, unsigned origin, const char *data, size_t size);

static void broadcast(struct manager *manager, const char *text, size_t size)
{
    gateway_client_broadcast(manager->gateway, text, size);
    heard(manager, manager->job.site, text, size);
}

static void emit(void *context, json_t *event)
{
    struct manager *manager = context;

    if (nodes_hold_back(manager->parts.nodes, event))
        return;
    char *text = job_state_stamp(manager->state, event);
    broadcast(manager, text, strlen(text));
    free(text);
}

/* After a failed write nothing more is written: a journal that has the job's end but lacks its
 * failure would read as a success. */
static void write_journal(struct manager *manager, unsigned origin, const char *data, size_t size)
{
    const struct site_job *job = &manager->job;

    if (manager->journal_has_gap || journal_append(job->start.journal, origin, data, size) == 0)
        return;
    manager->journal_has_gap = true;
    if (manager->phase < DONE)
        site_job_fail(job, REASON_SITE, EXIT_GRIDRUN,
                      "cannot write in %s: %m; ask the site to make room", job->start.folder);
}

static void pass_to_parts(struct manager *manager, unsigned origin, const json_t *json)
{
    static const struct schema *const known[] = {&event_fence_schema,   &event_fail_schema,
                                                 &event_address_schema, &event_signal_schema,
                                                 &event_warning_schema, nullptr};
    union {
        struct event_fence fence;
        struct event_fail fail;
        struct event_address address;
        struct event_signal signal;
        struct event_warning warning;
    } event;
    struct nodes *nodes = manager->parts.nodes;
    const struct schema *type;
    struct error ignored;

    if (schema_decode_any(known, json, &type, &event, &ignored) < 0)
        return;
    if (type == &event_fence_schema)
        nodes_hear_fence(nodes, origin, &event.fence);
    else if (type == &event_fail_schema && event.fail.grace != EVENT_NONE)
        nodes_allow_grace(nodes, process_find_signal(event.fail.signal), event.fail.grace);
    else if (type == &event_address_schema)
        gateway_client_tell(manager->gateway, MESSAGE(gateway_dial, origin, event.address));
    else if (type == &event_signal_schema)
        nodes_signal(nodes, process_find_signal(event.signal.name));
    else if (type == &event_warning_schema)
        nodes_warn(nodes, process_find_signal(event.warning.signal));
    schema_clear(type, &event);
}

static void heard(void *context, unsigned origin, const char *data, size_t size)
{
    struct manager *manager = context;
    json_t *event = json_loadb(data, size, 0, nullptr);

    job_state_fold(manager->state, origin, event);
    if (!MESSAGE_IS(event_fence, event) && !manager->recalling)
        write_journal(manager, origin, data, size);
    pass_to_parts(manager, origin, event);
    json_decref(event);
    site_job_wake(&manager->job);
}

/* Seconds that the manager spends waiting for a disk are not counted against anyone. */
static void tick(void *context)
{
    struct manager *manager = context;
    const struct site_job *job = &manager->job;

    /* Another host took this manager for dead and replaced it. Exiting makes the helpers end the
     * ranks. */
    if (owner_is_replaced(job->start.owner))
        _exit(EXIT_GRIDRUN);
    task_after(manager->ticker, 1);
    gateway_client_tell(manager->gateway,
                        MESSAGE(gateway_beat, job->state->clock, site_job_site_name(job)));
    site_job_wake(job);
    if (job->start.recovery)
        return;
    lease_tick(job, manager->phase == RUNNING,
               manager->phase > STAGING && !job_proxy_is_awaited(manager->parts.proxy));
    if (manager->phase == RUNNING)
        spool_pace_writers(manager->parts.output, lease_launcher_is_near(job));
    nodes_tick(manager->parts.nodes);
}

static void told_to_end(void *manager)
{
    site_job_fail(&((struct manager *)manager)->job, REASON_CANCELLED, EXIT_BY_SIGNAL + SIGTERM,
                  "the job was cancelled at the site");
}

/* Nobody can hear of this now. The manager ends its part and exits, and the one that recovers the
 * job finds the failure in the journal. */
static void gateway_lost(void *context)
{
    const struct manager *manager = context;

    if (manager->phase < DONE && !manager->job.start.recovery)
        site_job_vanish(&manager->job,
                        "the job's gateway was killed, or gave up waiting for its manager; run the "
                        "job again");
}

/* The wiring: what each part asks of the others. */

static struct api *parts_of(void *manager)
{
    return &((struct manager *)manager)->parts;
}

static void output_has_room(void *manager)
{
    nodes_resume_output(parts_of(manager)->nodes);
}

static void serve_owner(void *manager, struct channel *stream)
{
    api_serve_owner(parts_of(manager), stream);
}

static void serve_helper(void *manager, struct channel *stream)
{
    api_serve_helper(parts_of(manager), stream);
}

static bool describe_program(void *manager, size_t subjob, bool has_first_rank,
                             struct node_program *program)
{
    return staging_describe(parts_of(manager)->staging, subjob, has_first_rank, program);
}

static void node_ready(void *manager, size_t node, const struct node_ready *message)
{
    staging_hear_ready(parts_of(manager)->staging, node, message);
}

static void node_note(void *manager, const char *node, const char *text)
{
    staging_add_note(parts_of(manager)->staging, node, text);
}

static bool is_sending_files(void *manager, size_t node)
{
    return staging_has_node(parts_of(manager)->staging, node);
}

static void divert_output(void *manager, struct evbuffer *records)
{
    staging_divert_output(parts_of(manager)->staging, records);
}

static void hand_over(void *manager, uint32_t slot, int socket)
{
    gateway_client_hand_over(((struct manager *)manager)->gateway, slot, socket);
}

static void tell_gateway(void *manager, json_t *message)
{
    gateway_client_tell(((struct manager *)manager)->gateway, message);
}

static size_t count_nodes(void *nodes)
{
    return nodes_count(nodes);
}

static const char *name_node(void *nodes, size_t node)
{
    return nodes_name(nodes, node);
}

static bool node_has_finished(void *nodes, size_t node)
{
    return nodes_one_has_finished(nodes, node);
}

static bool are_released(void *nodes)
{
    return nodes_are_released(nodes);
}

static bool hold_a_failure(void *nodes)
{
    return nodes_hold_a_failure(nodes);
}

static void create_parts(struct manager *manager)
{
    static const struct gateway_client_handlers for_gateway = {heard, serve_owner, serve_helper,
                                                               told_to_end, gateway_lost};
    static const struct nodes_handlers for_nodes = {describe_program, node_ready,    node_note,
                                                    is_sending_files, divert_output, hand_over,
                                                    tell_gateway};
    struct site_job *job = &manager->job;
    struct api *parts = &manager->parts;

    job->loop = loop_create();
    job->state = manager->state = job_state_create(job->plan);
    job->advancer = task_create(job->loop, advance, manager);
    manager->deadline = task_create(job->loop, deadline_passed, manager);
    manager->recorder = task_create(job->loop, write_record, job);
    manager->ticker = task_create(job->loop, tick, manager);
    task_after(manager->ticker, 1);
    parts->job = job;
    manager->gateway = gateway_client_create(job, &for_gateway, manager);
    parts->input = stdin_relay_create(job);
    parts->nodes = nodes_create(job, parts->output, &for_nodes, manager);
}

static void save_submission(const struct site_job *job)
{
    char *path = path_join(job->start.folder, RECORD_SUBMISSION_FILE);
    struct error err;

    if (json_write_file(path, job->start.submitted, S_IRUSR | S_IWUSR, &err) < 0)
        site_job_fail(job, REASON_SITE, EXIT_GRIDRUN, "%s", err.text);
    free(path);
}

/* A site without an agent tells the others where to call it. SSH_CONNECTION reads "CLIENT PORT
 * SERVER PORT". */
static void announce_address(const struct site_job *job)
{
    const char *connection = getenv("SSH_CONNECTION");
    struct strv parts = {};

    strv_split(&parts, connection ? connection : "", " ");
    char *address = job->start.submission->address;
    if (!address && parts.count == 4)
        address = parts.items[2];
    if (job->start.login->kind != SITE_AGENT && address)
        site_job_emit(job, MESSAGE(event_address, address, job->start.port));
    strv_clear(&parts);
}

/* The nodes take longest, so they are started before the files and the key are seen to. */
static void begin(struct manager *manager)
{
    static const struct staging_handlers for_staging = {count_nodes, name_node, node_has_finished,
                                                        are_released, hold_a_failure};
    struct site_job *job = &manager->job;
    struct api *parts = &manager->parts;

    announce_address(job);
    manager->subjobs = site_subjobs_create(job);
    if (!must_stop(manager))
        nodes_launch(parts->nodes, job->start.port);
    parts->proxy = job_proxy_create(job);
    parts->staging = staging_create(job, manager->subjobs, parts->proxy, parts->output,
                                    &for_staging, parts->nodes);
    journal_reserve(job->start.journal);
    save_submission(job);
    site_job_wake(job);
}

static void recall(void *context, unsigned origin, const char *text, size_t size)
{
    struct manager *manager = context;

    if (origin == manager->job.site)
        broadcast(manager, text, size);
    else
        heard(context, origin, text, size);
}

static void recover(struct manager *manager)
{
    const struct site_job *job = &manager->job;

    manager->recalling = true;
    journal_replay(job->start.journal, recall, manager);
    manager->recalling = false;
    if (!job->state->sites[job->site].done) {
        site_job_vanish(job,
                        "the job's manager was killed, or its host went down; run the job again");
        file_remove_tree(job->run_folder);
        site_job_emit(job, MESSAGE(event_done, .output_size = 0));
    }
    spool_end(manager->parts.output);
    /* Record the result at once, so that the first client is not told that a dead job is
     * running. */
    manager->phase = job->state->fatal ? record_result(manager) : DONE;
    /* Do not advance yet, or the manager would exit before the session that started it connects. */
    task_cancel(job->advancer);
}

static void remove_api_socket(const struct site_job *job)
{
    char *path = path_join(job->start.folder, RECORD_API_SOCKET);

    unlink(path);
    free(path);
}

static void destroy_parts(struct manager *manager)
{
    struct api *parts = &manager->parts;

    remove_api_socket(&manager->job);
    nodes_destroy(parts->nodes);
    staging_destroy(parts->staging);
    job_proxy_destroy(parts->proxy);
    site_subjobs_destroy(manager->subjobs);
    stdin_relay_destroy(parts->input);
    spool_destroy(parts->output);
    gateway_client_destroy(manager->gateway);
    ranking_destroy(manager->ranking);
    job_state_destroy(manager->state);
    task_destroy(manager->recorder);
    task_destroy(manager->ticker);
    task_destroy(manager->job.advancer);
    task_destroy(manager->deadline);
}

static int open_output(struct manager *manager, struct error *err)
{
    const struct site_job *job = &manager->job;
    char *path = path_join(job->start.folder, RECORD_OUTPUT_FILE);

    if (job->start.recovery || folder_create(job->run_folder, S_IRWXU, err) == 0)
        manager->parts.output = spool_open(path, output_has_room, manager, err);
    free(path);
    return manager->parts.output ? 0 : -1;
}

int manager_run(const struct manager_start *start)
{
    const struct submission *submission = start->submission;
    struct manager manager = {.job = {
                                  .start = *start,
                                  .config = start->login->config,
                                  .plan = &submission->plan,
                                  .site = submission->site,
                                  .name = plan_name_at(&submission->plan, submission->site),
                                  .run_folder = path_join(start->folder, RECORD_RUN_FOLDER),
                                  .emit = emit,
                                  .context = &manager,
                              }};
    struct site_job *job = &manager.job;
    struct error err;

    process_raise_fd_limit();
    int opened = open_output(&manager, &err);
    create_parts(&manager);
    struct task *on_term = task_on_signal(job->loop, SIGTERM, told_to_end, &manager);
    if (opened < 0)
        monitor_log("job %s: %s", job->name.text, err.text);
    else if (start->recovery)
        recover(&manager);
    else
        begin(&manager);
    if (opened == 0)
        event_base_dispatch(job->loop);
    task_destroy(on_term);
    if (task_is_pending(manager.recorder))
        site_job_save_record(job);
    monitor_unregister(job->name.text);
    destroy_parts(&manager);
    free(job->run_folder);
    return 0;
}
