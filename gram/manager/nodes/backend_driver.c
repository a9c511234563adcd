#include "gram/manager/nodes/backend_driver.h"

#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/backend.h"
#include "gram/backend/launch/helper_launcher.h"
#include "gram/manager/nodes/alignment.h"
#include "gram/manager/nodes/failure_cause.h"
#include "gram/manager/nodes/timekeeper.h"
#include "gram/monitor_client.h"
#include "gram/node_protocol.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct backend_driver {
    struct site_job *job;
    struct allocation *allocation;
    const struct driver_handlers *handlers;
    void *context;
    const struct backend *backend; /* nullptr until nodes are asked for */
    struct failure_cause *cause;
    char *helper;
    struct strv environment;
    bool placed, released;
    struct alignment *alignment; /* nullptr without a scheduler */
    struct task *beginner;       /* without a scheduler, waits for the job's begin time */
    double placed_at, idle_seconds;
    struct timekeeper *timekeeper; /* nullptr unless ranks run */
};

/* nullptr if nodes are to find it themselves. */
static const char *head_address(const struct agent_config *config)
{
    const char *host = config->listen_host;

    if (config->lan_address)
        return config->lan_address;
    return host && strcmp(host, "0.0.0.0") != 0 && strcmp(host, "::") != 0 ? host : nullptr;
}

static struct node_config configure_helpers(const struct backend_driver *driver, int port)
{
    const struct site_job *job = driver->job;
    const struct launcher *launcher = driver->allocation->launcher;

    return (struct node_config){
        .version = PACKAGE_VERSION,
        .job = job->name.text,
        .key = job->start.node_key,
        .lease = job->plan->lease,
        .run_folder = job->run_folder,
        .temporary_folder = strv_get(&job->config->environment, "TMPDIR"),
        .scheduled = driver->allocation->allocator->has_scheduler,
        .local = backend_is_local(driver->backend),
        .port = port,
        .head = head_address(job->config),
        .head_variable = launcher->head_variable,
    };
}

/* The helper's ends go to `theirs`. Returns how many were made. */
static size_t make_local_sockets(const struct backend_driver *driver, int *theirs, size_t wanted)
{
    for (size_t i = 0; i < wanted; i++) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return i;
        /* Unlike TCP's, these buffers do not grow by themselves. */
        for (size_t end = 0; end < 2; end++)
            setsockopt(pair[end], SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
        driver->handlers->local_socket(driver->context, i, pair[0]);
        theirs[i] = pair[1];
    }
    return wanted;
}

static int start_with_sockets(const struct backend_driver *driver, size_t slot_count,
                              struct error *err)
{
    struct allocation *allocation = driver->allocation;
    size_t wanted = backend_is_local(driver->backend) ? 1 + slot_count : 0;
    int *sockets = xcalloc(wanted, sizeof *sockets);
    size_t made = make_local_sockets(driver, sockets, wanted);

    allocation->local_sockets = sockets;
    allocation->local_socket_count = made;
    int result = made < wanted ? error_set(err,
                                           "cannot make sockets for %zu ranks: %m; ask for "
                                           "fewer, or have the site raise its limit",
                                           slot_count)
                               : allocation->launcher->start(allocation, err);
    for (size_t i = 0; i < made; i++)
        close(sockets[i]);
    allocation->local_socket_count = 0;
    free(sockets);
    return result;
}

/* With too few descriptors, the helpers' connections would go unanswered. A local helper's socket
 * needs three: both ends, and a copy while it is handed over. */
static int check_fd_limit(const struct backend_driver *driver, size_t slot_count, struct error *err)
{
    enum { BASE = 32, PER_NODE = 2, PER_LOCAL_SOCKET = 3 };
    size_t sockets = slot_count * (backend_is_local(driver->backend) ? PER_LOCAL_SOCKET : 1);

    if (process_need_fds(BASE + sockets + PER_NODE * driver->allocation->nodes.count
                             + driver->job->plan->site_count,
                         err)
        == 0)
        return 0;
    return error_set(err,
                     "the job's manager %s; ask for fewer ranks there, or have the limit raised",
                     err->text);
}

static void refuse(struct site_job *job, const char *why)
{
    for (size_t i = 0; i < job->plan->subjob_count; i++)
        if (job->plan->subjobs[i].site == job->site)
            site_job_refuse_subjob(job, i, EXIT_GRIDRUN, why);
}

void driver_start_helpers(struct backend_driver *driver, size_t slot_count)
{
    struct error err;

    if (backend_is_local(driver->backend))
        subprocess_adopt_orphans();
    if (driver->allocation->nodes.count
        && (check_fd_limit(driver, slot_count, &err) < 0
            || start_with_sockets(driver, slot_count, &err) < 0))
        refuse(driver->job, err.text);
}

static void note_placed(void *context)
{
    struct backend_driver *driver = context;

    driver->placed = true;
    monitor_report_nodes(driver->job->name.text, &driver->allocation->nodes);
    driver->placed_at = time_monotonic();
    driver->handlers->placed(driver->context);
}

static void note_waiting(void *context, const char *reason, const char *scheduler_id)
{
    alignment_note_queued(((struct backend_driver *)context)->alignment, reason, scheduler_id);
}

static void note_granted(void *context, const char *scheduler_id)
{
    alignment_note_granted(((struct backend_driver *)context)->alignment, scheduler_id);
}

static bool can_still_withdraw(const struct site_job *job)
{
    return !job->state->sites[job->site].ready && !job->state->fatal
           && !plan_site_has(job->plan, job->site, START_STRICT_BARRIER)
           && !plan_site_has(job->plan, job->site, START_NO_BARRIER);
}

static void note_failure(void *context, long node, const char *why)
{
    struct backend_driver *driver = context;
    struct site_job *job = driver->job;
    struct error named;

    if (job_state_site_is_over(job->state, job->site))
        return;
    if (driver->placed && !can_still_withdraw(job)) {
        driver->handlers->lost(driver->context, node, why);
    } else if (node == ALLOCATION_ALL_NODES) {
        refuse(job, why);
    } else {
        error_format(&named, "node %s cannot be used: %s", driver->allocation->nodes.items[node],
                     why);
        refuse(job, named.text);
    }
}

static void note_verdict(void *context, const struct verdict *verdict)
{
    failure_cause_conclude(((struct backend_driver *)context)->cause, verdict);
}

static void note_time_left(void *context, double seconds)
{
    const struct backend_driver *driver = context;

    if (driver->timekeeper && !driver_is_inquiring(driver))
        timekeeper_hear_time_left(driver->timekeeper, seconds);
}

static void describe_job(struct backend_driver *driver, int port)
{
    static const struct allocation_handlers handlers = {note_waiting, note_granted, note_placed,
                                                        note_failure, note_verdict, note_time_left};
    const struct site_job *job = driver->job;

    strv_add_all(&driver->environment, environ);
    for (size_t i = 0; i < job->config->environment.count; i++)
        strv_put(&driver->environment, job->config->environment.items[i]);
    /* The back end's commands are looked up in the manager's own PATH. */
    if (strv_get(&job->config->environment, "PATH"))
        setenv("PATH", strv_get(&job->config->environment, "PATH"), true);
    *driver->allocation = (struct allocation){
        .loop = job->loop,
        .handlers = &handlers,
        .context = driver,
        .config = job->config,
        .service = job->start.service,
        .job_name = job->name.text,
        .dry_run = job->start.submission->dry_run,
        .throwaway = job->plan->throwaway,
        .subjobs = job->start.submission->subjobs,
        .subjob_count = job->plan->subjob_count,
        .account_folder = job->start.login->folder,
        .helper = driver->helper,
        .environment = driver->environment.items,
    };
    allocation_choose_parts(driver->allocation);
    driver->allocation->helper_config = configure_helpers(driver, port);
}

/* Without a scheduler, a queue or a project can safely be ignored. Scheduler arguments could mean
 * anything, so they are refused. */
static int check_scheduler_arguments(const struct backend_driver *driver, struct error *err)
{
    const struct allocation *allocation = driver->allocation;

    if (allocation->allocator->has_scheduler || allocation->throwaway)
        return 0;
    for (size_t i = 0; i < allocation->subjob_count; i++) {
        const struct strv *arguments = &allocation->subjobs[i].resources.scheduler_arguments;
        if (arguments->count)
            return error_set(err,
                             "its %s back end has no scheduler to give \"%s\" to; drop "
                             "--scheduler-arg for this site",
                             driver->backend->name, arguments->items[0]);
    }
    return 0;
}

static int check_placements(const struct backend_driver *driver, struct error *err)
{
    const struct allocation *allocation = driver->allocation;

    if (driver->backend->allocator == ALLOCATOR_GIVEN || allocation->throwaway)
        return 0;
    for (size_t i = 0; i < allocation->subjob_count; i++)
        if (allocation->subjobs[i].resources.placement.count)
            return error_set(
                err, "it chooses the nodes itself; only the site \"here\" takes a placement");
    return 0;
}

static void ask_for_nodes(struct backend_driver *driver)
{
    struct error err;
    int result = driver->allocation->allocator->place(driver->allocation, &err);

    if (result < 0)
        refuse(driver->job, err.text);
    else if (result != ALLOCATION_LATER)
        note_placed(driver);
}

static void begin_late(void *context)
{
    struct backend_driver *driver = context;

    site_job_emit(driver->job, MESSAGE(event_waiting, .serial = 2));
    ask_for_nodes(driver);
}

static int prepare(struct backend_driver *driver, int port, struct error *err)
{
    if (!(driver->helper = path_of_component(NODE_PROGRAM, err)))
        return -1;
    driver->backend = driver->job->start.service->backend;
    describe_job(driver, port);
    if (driver->allocation->allocator->has_scheduler) {
        driver->cause = failure_cause_create(driver->job, driver->allocation,
                                             driver->handlers->stop, driver->context);
        driver->alignment = alignment_create(driver->job, driver->allocation);
    }
    return check_scheduler_arguments(driver, err) < 0 ? -1 : check_placements(driver, err);
}

void driver_begin(struct backend_driver *driver, int port)
{
    double delay = driver->job->plan->begin - time_now();
    struct error err;

    if (prepare(driver, port, &err) < 0) {
        refuse(driver->job, err.text);
    } else if (delay <= 0 || driver->alignment || driver->allocation->dry_run) {
        ask_for_nodes(driver);
    } else {
        driver->beginner = task_create(driver->job->loop, begin_late, driver);
        task_after(driver->beginner, delay);
        site_job_emit(driver->job,
                      MESSAGE(event_waiting, .serial = 1, .waiting_for = "its start time"));
    }
}

void driver_review(struct backend_driver *driver, bool is_staged)
{
    if (driver->alignment && !driver->released)
        alignment_review(driver->alignment, is_staged);
}

void driver_connect_holder(struct backend_driver *driver, size_t serial, struct channel *stream)
{
    if (driver->alignment && driver->allocation->allocator_state)
        driver->allocation->allocator->connect_holder(driver->allocation, serial, stream);
    else
        rest_refuse(stream, 410, "the job wants no nodes");
}

double driver_idle_seconds(const struct backend_driver *driver)
{
    if (driver->job->ranking && driver->idle_seconds)
        return driver->idle_seconds;
    if (driver->alignment)
        return alignment_idle_seconds(driver->alignment);
    return driver->placed ? time_monotonic() - driver->placed_at : 0;
}

void driver_note_start(struct backend_driver *driver)
{
    driver->idle_seconds = driver_idle_seconds(driver);
    driver->timekeeper = timekeeper_create(driver->job, driver->allocation);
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
    timekeeper_destroy(driver->timekeeper);
    driver->timekeeper = nullptr;
    /* Wait for the scheduler's explanation first: releasing the nodes would hide why the job
     * ended. */
    if (driver->released || driver_is_inquiring(driver))
        return;
    driver->released = true;
    if (driver->beginner)
        task_cancel(driver->beginner);
    if (driver->backend)
        allocation_release(driver->allocation);
}

struct backend_driver *driver_create(struct site_job *job, struct allocation *allocation,
                                     const struct driver_handlers *handlers, void *context)
{
    struct backend_driver *driver = xcalloc(1, sizeof *driver);

    *driver = (struct backend_driver){
        .job = job, .allocation = allocation, .handlers = handlers, .context = context};
    return driver;
}

void driver_destroy(struct backend_driver *driver)
{
    failure_cause_destroy(driver->cause);
    timekeeper_destroy(driver->timekeeper);
    alignment_destroy(driver->alignment);
    task_destroy(driver->beginner);
    strv_clear(&driver->environment);
    free(driver->helper);
    free(driver);
}
