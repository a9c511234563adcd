#include "gram/manager/nodes/backend_driver.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "common/process.h"
#include "common/wire.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/backend.h"
#include "gram/backend/launch/launcher.h"
#include "gram/manager/network/connections.h"
#include "gram/manager/nodes/failure_cause.h"
#include "gram/manager/nodes/nodes.h"
#include "gram/manager/nodes/slots.h"
#include "gram/monitor_client.h"
#include "gram/node_protocol.h"
#include "gram/record.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct backend_driver {
    struct manager *manager;
    struct allocation *allocation;
    const struct backend *backend; /* NULL until nodes are asked for */
    struct failure_cause *cause;
    char *helper;
    struct words environment;
    bool placed, released;
    long waiting_serial;
    double started;
    struct task *timekeeper;
};

/* NULL if nodes are to find it themselves. */
static const char *head_address(const struct agent_config *config)
{
    const char *host = config->listen_host;

    if (config->lan_address)
        return config->lan_address;
    return host && strcmp(host, "0.0.0.0") != 0 && strcmp(host, "::") != 0 ? host : NULL;
}

/* What the helpers must see to, by sub-job: see gram/node/limits.h. */
static json_t *describe_shares(const struct backend_driver *driver)
{
    const struct allocation *allocation = driver->allocation;
    json_t *shares = json_object();

    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct resources *asked = &allocation->subjobs[i].resources;
        uint64_t memory = allocation->allocator->has_scheduler ? 0 : asked->memory_per_rank;
        char key[24];
        snprintf(key, sizeof key, "%zu", i);
        if (memory || asked->gpus_per_rank || asked->cpu_time)
            json_object_set_new(shares, key,
                                json_pack("{sI sI sf}", "memory", (json_int_t)memory, "gpus",
                                          (json_int_t)asked->gpus_per_rank, "cpu_time",
                                          asked->cpu_time));
    }
    return shares;
}

static json_t *write_briefing(const struct backend_driver *driver)
{
    const struct manager *manager = driver->manager;
    const struct launcher *launcher = driver->allocation->launcher;

    return json_pack(
        "{ss ss ss so so sf sb si so ss? ss? sb so}", "version", PACKAGE_VERSION, "job",
        manager->name.text, "key", manager->node_key, "run_folder", json_bytes(manager->run_folder),
        "temporary_folder", json_bytes(words_get(&manager->config->environment, "TMPDIR")), "lease",
        manager->plan->lease, "local", backend_is_local(driver->backend), "port",
        connections_port(manager->connections), "head", json_text(head_address(manager->config)),
        "head_variable", launcher->head_variable, "node_variable", launcher->node_variable,
        "scheduled", driver->allocation->allocator->has_scheduler, "shares",
        describe_shares(driver));
}

/* Our ends go to the door and the slots, and the helper's to `theirs`. Returns how many were made.
 */
static size_t make_local_sockets(struct manager *manager, struct slots *slots, int *theirs,
                                 size_t wanted)
{
    for (size_t i = 0; i < wanted; i++) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return i;
        /* Unlike TCP's, these buffers do not grow by themselves. */
        for (size_t end = 0; end < 2; end++)
            setsockopt(pair[end], SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
        if (i == 0)
            connections_admit_helper(manager->connections, wire_open(manager->loop, pair[0], NULL));
        else
            slots_connect(slots, i - 1, pair[0]);
        theirs[i] = pair[1];
    }
    return wanted;
}

static int start_with_sockets(struct manager *manager, struct allocation *allocation,
                              struct slots *slots, struct error *err)
{
    const struct backend *backend = allocation->service->backend;
    size_t wanted = backend_is_local(backend) ? 1 + slots_socket_count(slots) : 0;
    int *sockets = xcalloc(wanted, sizeof *sockets);
    size_t made = make_local_sockets(manager, slots, sockets, wanted);

    allocation->local_sockets = sockets;
    allocation->local_socket_count = made;
    int result = made < wanted ? error_set(err,
                                           "cannot make sockets for %zu ranks: %m; ask for "
                                           "fewer, or have the site raise its limit",
                                           wanted - 1)
                               : allocation->launcher->start(allocation, err);
    for (size_t i = 0; i < made; i++)
        close(sockets[i]);
    allocation->local_socket_count = 0;
    free(sockets);
    return result;
}

/* With too few, the helpers' calls would go unanswered. A local helper's sockets are held at both
 * ends, and copied once more to be handed over. */
static int check_fd_limit(const struct backend_driver *driver, const struct slots *slots,
                          struct error *err)
{
    enum { BASE = 32, PER_NODE = 2, PER_LOCAL_SOCKET = 3 };
    size_t sockets =
        slots_socket_count(slots) * (backend_is_local(driver->backend) ? PER_LOCAL_SOCKET : 1);

    if (process_need_fds(BASE + sockets + PER_NODE * driver->allocation->nodes.count
                             + driver->manager->plan->site_count,
                         err)
        == 0)
        return 0;
    return error_set(err,
                     "the job's manager %s; ask for fewer ranks there, or have the limit raised",
                     err->text);
}

static void refuse(struct manager *manager, const char *why)
{
    for (size_t i = 0; i < manager->plan->subjob_count; i++)
        if (manager->plan->subjobs[i].site == manager->site)
            manager_refuse_subjob(manager, i, EXIT_GRIDRUN, why);
}

static void start_helpers(void *context)
{
    struct backend_driver *driver = context;
    struct manager *manager = driver->manager;
    struct slots *slots = nodes_take_placement(manager->nodes);
    struct error err;

    driver->placed = true;
    if (backend_is_local(driver->backend))
        process_adopt_orphans();
    if (slots && driver->allocation->nodes.count
        && (check_fd_limit(driver, slots, &err) < 0
            || start_with_sockets(manager, driver->allocation, slots, &err) < 0))
        refuse(manager, err.text);
    manager_wake(manager);
}

static void note_waiting(void *context, const char *reason, const char *scheduler_id)
{
    struct backend_driver *driver = context;
    struct manager *manager = driver->manager;
    json_t *news = json_pack("{so so}", "waiting_for", json_text(reason), "scheduler_id",
                             json_text(scheduler_id));
    struct error err;

    json_object_update(manager->start.record, news);
    if (record_write(manager->start.folder, manager->start.record, &err) < 0)
        monitor_log("job %s: %s", manager->name.text, err.text);
    json_object_set_new(news, "serial", json_integer(++driver->waiting_serial));
    manager_emit(manager, event_create(EVENT_WAITING, news));
}

static bool can_still_withdraw(const struct manager *manager)
{
    return !manager->state->sites[manager->site].ready && !manager->state->fatal
           && !plan_site_has(manager->plan, manager->site, START_STRICT_BARRIER)
           && !plan_site_has(manager->plan, manager->site, START_NO_BARRIER);
}

static void note_failure(void *context, long node, const char *why)
{
    struct backend_driver *driver = context;
    struct manager *manager = driver->manager;
    struct error named;

    if (job_state_site_is_over(manager->state, manager->site))
        return;
    if (driver->placed && !can_still_withdraw(manager)) {
        nodes_lose(manager->nodes, node, why);
    } else if (node == ALLOCATION_ALL_NODES) {
        refuse(manager, why);
    } else {
        error_format(&named, "node %s cannot be used: %s", driver->allocation->nodes.items[node],
                     why);
        refuse(manager, named.text);
    }
}

static void note_verdict(void *context, const struct verdict *verdict)
{
    failure_cause_conclude(((struct backend_driver *)context)->cause, verdict);
}

static void describe_job(struct backend_driver *driver)
{
    static const struct allocation_handlers handlers = {note_waiting, start_helpers, note_failure,
                                                        note_verdict};
    const struct manager *manager = driver->manager;

    words_add_all(&driver->environment, environ);
    for (size_t i = 0; i < manager->config->environment.count; i++)
        words_put(&driver->environment, manager->config->environment.items[i]);
    /* Commands are looked up in our own. */
    if (words_get(&manager->config->environment, "PATH"))
        setenv("PATH", words_get(&manager->config->environment, "PATH"), true);
    *driver->allocation = (struct allocation){
        .loop = manager->loop,
        .handlers = &handlers,
        .context = driver,
        .config = manager->config,
        .service = manager->start.service,
        .job_name = manager->name.text,
        .dry_run = manager->start.submission->dry_run,
        .throwaway = manager->plan->throwaway,
        .subjobs = manager->start.submission->subjobs,
        .subjob_count = manager->plan->subjob_count,
        .account_folder = manager->start.login->folder,
        .helper = driver->helper,
        .environment = driver->environment.items,
    };
    allocation_choose_parts(driver->allocation);
    driver->allocation->briefing = write_briefing(driver);
}

/* A queue and a project change nothing where nobody waits or pays, but these could mean anything.
 */
static int check_scheduler_arguments(const struct backend_driver *driver, struct error *err)
{
    const struct allocation *allocation = driver->allocation;

    if (allocation->allocator->has_scheduler || allocation->throwaway)
        return 0;
    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct words *arguments = &allocation->subjobs[i].resources.scheduler_arguments;
        if (arguments->count)
            return error_set(err,
                             "its %s back end has no scheduler to give \"%s\" to; drop "
                             "--scheduler-arg for this site",
                             driver->backend->name, arguments->items[0]);
    }
    return 0;
}

void driver_begin(struct backend_driver *driver)
{
    struct error err;
    int result = -1;

    if ((driver->helper = path_of_component(NODE_PROGRAM, &err))) {
        driver->backend = driver->manager->start.service->backend;
        describe_job(driver);
        if (driver->allocation->allocator->explain)
            driver->cause = failure_cause_create(driver->manager, driver->allocation);
        if (check_scheduler_arguments(driver, &err) == 0)
            result = driver->allocation->allocator->place(driver->allocation, &err);
    }
    if (result < 0)
        refuse(driver->manager, err.text);
    else if (result != ALLOCATION_LATER)
        start_helpers(driver);
}

static bool subjob_is_running(const struct manager *manager, size_t index)
{
    const struct ranked_subjob *ranked = &manager->ranking->subjobs[index];

    for (uint32_t i = 0; ranked->included && i < manager->plan->subjobs[index].count; i++)
        if (manager->state->exit_codes[ranked->first_rank + i] < 0)
            return true;
    return false;
}

/* Also under a scheduler, which counts in whole minutes and has one limit for all sub-jobs. */
static void keep_time(void *context)
{
    struct backend_driver *driver = context;
    struct manager *manager = driver->manager;
    double elapsed = time_monotonic() - driver->started, nearest = 0;

    for (size_t i = 0; i < driver->allocation->subjob_count; i++) {
        double limit = driver->allocation->subjobs[i].resources.wall_time;
        if (limit && (!nearest || limit < nearest) && subjob_is_running(manager, i))
            nearest = limit;
    }
    if (nearest > elapsed)
        task_after(driver->timekeeper, nearest - elapsed);
    else if (nearest)
        manager_fail(manager, REASON_TIMEOUT, EXIT_TIME_LIMIT,
                     "the job was still running after its wall time of %s; ask for more with "
                     "--walltime",
                     duration_format(nearest).text);
}

void driver_note_start(struct backend_driver *driver)
{
    driver->started = time_monotonic();
    keep_time(driver);
}

bool driver_holds_back(struct backend_driver *driver, json_t *event)
{
    return driver->cause && failure_cause_takes(driver->cause, event);
}

bool driver_is_inquiring(const struct backend_driver *driver)
{
    return driver->cause && failure_cause_is_open(driver->cause);
}

void driver_release(struct backend_driver *driver)
{
    task_cancel(driver->timekeeper);
    /* A scheduler can no longer tell what happened once we have ended the job ourselves. */
    if (driver->released || driver_is_inquiring(driver))
        return;
    driver->released = true;
    if (driver->backend)
        allocation_release(driver->allocation);
}

struct backend_driver *driver_create(struct manager *manager, struct allocation *allocation)
{
    struct backend_driver *driver = xcalloc(1, sizeof *driver);

    *driver = (struct backend_driver){.manager = manager, .allocation = allocation};
    driver->timekeeper = task_create(manager->loop, keep_time, driver);
    return driver;
}

void driver_destroy(struct backend_driver *driver)
{
    json_decref(driver->allocation->briefing);
    failure_cause_destroy(driver->cause);
    task_destroy(driver->timekeeper);
    words_clear(&driver->environment);
    free(driver->helper);
    free(driver);
}
