#include "gram/manager/manager.h"

#include "common/file.h"
#include "common/hex.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "gass/spool.h"
#include "gram/local_results.h"
#include "gram/manager/job_proxy.h"
#include "gram/manager/life.h"
#include "gram/manager/network/connections.h"
#include "gram/manager/network/lease.h"
#include "gram/manager/nodes/fences.h"
#include "gram/manager/nodes/nodes.h"
#include "gram/manager/nodes/stdin_relay.h"
#include "gram/manager/staging/site_subjobs.h"
#include "gram/manager/staging/staging.h"
#include "gram/monitor_client.h"
#include "gram/record.h"
#include "protocol/journal.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static void tick(void *context)
{
    struct life *life = context;
    struct manager *manager = &life->manager;

    /* Another host has recorded that we were killed. The helpers end the ranks when we go. */
    if (owner_is_replaced(manager->start.owner))
        _exit(EXIT_GRIDRUN);
    manager_wake(manager);
    if (manager->start.revival)
        return;
    lease_tick(manager, life->phase);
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
    if (event_is(event, EVENT_DONE) && origin == manager->site && manager->start.login->by_ssh
        && !manager->start.revival)
        local_results_note(manager->start.folder, json_object_get(event, "results"));
    if (event_is(event, EVENT_FENCE))
        fences_hear(manager->fences, origin, event);
    else if (!life->recalling)
        write_journal(life, origin, data, size);
    if (event_is(event, EVENT_FAIL) && json_object_get(event, "grace"))
        nodes_allow_grace(manager->nodes, process_find_signal(json_get_string(event, "signal")),
                          json_number_value(json_object_get(event, "grace")));
    if (event_is(event, EVENT_ADDRESS))
        connections_hear_address(manager->connections, origin, event);
    if (event_is(event, EVENT_SIGNAL))
        nodes_signal(manager->nodes, process_find_signal(json_get_string(event, "name")));
    json_decref(event);
    manager_wake(manager);
}

static void link_changed(void *context, unsigned peer)
{
    connections_review_link(((struct life *)context)->manager.connections, peer);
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
    life_begin(life);
    manager->state = job_state_create(manager->plan);
    manager->overlay =
        overlay_create(manager->loop, manager->site, PLAN_LAUNCHER(manager->plan) + 1,
                       JOURNAL_INCARNATION(owner_number(manager->start.owner)), &handlers, life);
    manager->connections = connections_create(manager);
    manager->fences = fences_create(manager);
    manager->input = stdin_relay_create(manager);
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
    connections_announce(manager->connections);
    manager->programs = site_subjobs_create(manager);
    if (!life_must_stop(manager))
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
    life_skip_to_end(life);
}

static void destroy_parts(struct life *life)
{
    struct manager *manager = &life->manager;

    life_flush(life);
    monitor_unregister(manager->name.text);
    connections_destroy(manager->connections);
    nodes_destroy(manager->nodes);
    job_proxy_destroy(manager->proxy);
    staging_destroy(manager->staging);
    site_subjobs_destroy(manager->programs);
    stdin_relay_destroy(manager->input);
    fences_destroy(manager->fences);
    spool_destroy(manager->output);
    overlay_destroy(manager->overlay);
    ranking_destroy(manager->ranking);
    job_state_destroy(manager->state);
    life_clear(life);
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
        monitor_log("job %s: %s", manager->name.text, err.text);
    }
    task_destroy(on_term);
    destroy_parts(&life);
    return 0;
}
