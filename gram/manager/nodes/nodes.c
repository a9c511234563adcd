#include "gram/manager/nodes/nodes.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/backend/backend.h"
#include "gram/manager/nodes/backend_driver.h"
#include "gram/manager/nodes/site_mpis.h"
#include "gram/manager/nodes/slots.h"

#include <signal.h>
#include <string.h>

/* How long a helper, or a back end's command, may take to stop once told to. */
static const double STOP_SECONDS = 8;
/* Between SIGTERM and SIGKILL, unless the user asks for more. */
static const double GRACE_SECONDS = 1;

struct node_link {
    struct nodes *nodes;
    size_t index;
    struct channel *control, *output;
    bool connected, ready, is_empty, output_ended, finished;
    unsigned silence;
};

struct nodes {
    struct site_job *job;
    struct allocation allocation;
    struct spool *output;
    const struct nodes_handlers *handlers;
    void *context;
    struct backend_driver *driver;
    struct fences *fences;
    time_t stamp;
    struct slots *slots;
    struct node_link *list;
    size_t count, ready_count, finished_count;
    bool may_prepare, stopping, output_has_gap;
    int stop_signal; /* 0 unless the user chose how to stop */
    double grace;
    struct site_mpis found_mpis, started_mpis;
    bool *has_loaded; /* by sub-job: its event has been sent */
    struct site_carriers carriers;
    struct evbuffer *records;
    struct node_link *vanished; /* the first whose connection broke */
    struct task *reaper, *explainer, *enforcer;
};

static const char *helper_name(const struct node_link *node)
{
    const char *name = node->nodes->allocation.nodes.items[node->index];

    return *name ? name : "(unnamed)";
}

/* Takes the reference, as do helper_tell() and tell_all(). */
static void tell_listed(void *context, const size_t *which, size_t count, json_t *message)
{
    struct nodes *nodes = context;
    char *text = json_print(message);
    struct frame frame = {.size = (uint32_t)strlen(text)};

    for (size_t i = 0; i < count; i++)
        if (nodes->list[which[i]].control)
            frame_put(nodes->list[which[i]].control->output, frame, text);
    free(text);
    json_decref(message);
}

static void helper_tell(struct node_link *node, json_t *message)
{
    tell_listed(node->nodes, &node->index, 1, message);
}

static void tell_all(struct nodes *nodes, json_t *message)
{
    for (size_t i = 0; i < nodes->count; i++)
        helper_tell(&nodes->list[i], json_incref(message));
    json_decref(message);
}

/* helper_finish() and helper_abandon() end the node's part in the job, and may be repeated. */
static void helper_finish(struct node_link *node)
{
    if (node->finished)
        return;
    node->finished = true;
    node->nodes->finished_count++;
    channel_close(node->control);
    channel_close(node->output);
    node->control = node->output = nullptr;
    site_job_wake(node->nodes->job);
}

static void helper_abandon(struct node_link *node)
{
    if (node->finished)
        return;
    channel_drop(&node->control);
    channel_drop(&node->output);
    allocation_signal(&node->nodes->allocation, (long)node->index, SIGTERM);
    helper_finish(node);
}

static void explain_loss(void *context)
{
    struct nodes *nodes = context;

    site_job_fail(nodes->job, REASON_NODE, EXIT_GRIDRUN,
                  "node %s: the connection to its helper broke; run the job again, or ask the site "
                  "to check that node",
                  helper_name(nodes->vanished));
    helper_abandon(nodes->vanished);
}

static void lose(void *context, long index, const char *why)
{
    struct nodes *nodes = context;

    for (size_t i = 0; i < nodes->count; i++) {
        struct node_link *node = &nodes->list[i];
        if (node->finished || (index != ALLOCATION_ALL_NODES && i != (size_t)index))
            continue;
        if (!nodes->stopping)
            site_job_fail(nodes->job, REASON_NODE, EXIT_GRIDRUN, "node %s %s: %s",
                          helper_name(node), node->connected ? "was lost" : "cannot be used", why);
        /* Keep connected helpers when a scheduler ends the job: it leaves them time to send
         * outputs. */
        if (index != ALLOCATION_ALL_NODES || !node->control)
            helper_abandon(node);
    }
}

static void reap_commands(void *context)
{
    struct nodes *nodes = context;
    bool had_commands = nodes->allocation.commands_running;
    int status;

    for (pid_t pid; (pid = subprocess_reap(&status));)
        allocation_reap(&nodes->allocation, pid, status);
    /* If both of a local helper's processes are gone, the manager has adopted any ranks left. */
    if (had_commands && !nodes->allocation.commands_running && nodes->count
        && backend_is_local(nodes->allocation.service->backend))
        subprocess_kill_all();
    site_job_wake(nodes->job);
}

void nodes_launch(struct nodes *nodes, int port)
{
    driver_begin(nodes->driver, port);
}

static void take_placement(void *context)
{
    struct nodes *nodes = context;

    site_job_wake(nodes->job);
    if (nodes->stopping)
        return;
    nodes->count = nodes->allocation.nodes.count;
    nodes->list = xcalloc(nodes->count, sizeof *nodes->list);
    for (size_t i = 0; i < nodes->count; i++)
        nodes->list[i] = (struct node_link){.nodes = nodes, .index = i};
    nodes->slots = slots_create(nodes->job, &nodes->allocation);
    driver_start_helpers(nodes->driver, slots_socket_count(nodes->slots));
}

static void take_local_socket(void *context, size_t position, int socket)
{
    struct nodes *nodes = context;

    nodes->handlers->local_socket(nodes->context,
                                  position ? (uint32_t)position - 1 : GATEWAY_LOCAL_HELPER, socket);
}

static void add_program(struct node_link *node, size_t subjob, struct node_prepare *message)
{
    const struct nodes *nodes = node->nodes;
    struct node_program program;

    for (size_t i = 0; i < message->program_count; i++)
        if (message->programs[i].subjob == subjob)
            return;
    if (!nodes->handlers->describe(nodes->context, subjob,
                                   slots_has_first_rank(nodes->slots, node->index, subjob),
                                   &program))
        return;
    if (nodes->allocation.allocator->has_scheduler)
        program.memory = 0;
    *ARRAY_APPEND(message->programs, message->program_count) = program;
}

static void helper_prepare(struct node_link *node)
{
    const struct nodes *nodes = node->nodes;
    const struct site_job *job = nodes->job;
    struct node_prepare message = {
        .job_id = job->plan->id,
        .attempt = job->plan->attempt,
        .warning = process_find_signal(job->plan->signal),
        .respite = plan_respite(job->plan),
        .grace = plan_grace(job->plan),
        .site = job->config->name,
        .site_index = job->site,
        .delegates = job->start.login->kind == SITE_AGENT,
        .routes = slots_socket_count(nodes->slots) > 0,
        .route_tcp = job->plan->route_tcp,
        .native_collectives = job->plan->native_collectives,
        .must_carry = job->plan->mpi == MPI_MODE_CARRIED,
        .inspects_mpi = slots_socket_count(nodes->slots) > 0 || job->start.submission->dry_run,
        .stamp = nodes->stamp,
        .environment = job->config->environment,
    };

    slots_list_runs(nodes->slots, node->index, &message);
    for (size_t i = 0; i < message.run_count; i++)
        add_program(node, message.runs[i].subjob, &message);
    helper_tell(node, MESSAGE_OF(node_prepare, &message));
    for (size_t i = 0; i < message.program_count; i++)
        free(message.programs[i].files);
    free(message.programs);
    free(message.runs);
}

void nodes_prepare(struct nodes *nodes, time_t stamp)
{
    nodes->may_prepare = true;
    nodes->stamp = stamp;
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->list[i].control)
            helper_prepare(&nodes->list[i]);
}

/* A scheduler's nodes cannot be given back once they are taken up, and cost money meanwhile. */
double nodes_barrier_limit(const struct nodes *nodes)
{
    const double hour = 3600, max_idle = nodes->job->start.service->max_idle;

    return max_idle || !nodes->allocation.allocator->has_scheduler ? max_idle : hour;
}

void nodes_review(struct nodes *nodes)
{
    driver_review(nodes->driver, nodes->may_prepare);
}

void nodes_connect_holder(struct nodes *nodes, size_t serial, struct channel *stream)
{
    driver_connect_holder(nodes->driver, serial, stream);
}

bool nodes_are_ready(const struct nodes *nodes)
{
    return nodes->slots && nodes->ready_count == nodes->count
           && nodes->job->network.callers.slots >= slots_socket_count(nodes->slots);
}

void nodes_describe(const struct nodes *nodes, struct event_ready *ready)
{
    ready->nodes = nodes->allocation.nodes;
    ready->placement = nodes->allocation.runs;
    ready->run_count = nodes->allocation.run_count;
    ready->note = nodes->allocation.note;
    ready->libraries = nodes->found_mpis.items;
    ready->library_count = nodes->found_mpis.count;
    ready->carriers = nodes->carriers.items;
    ready->carrier_count = nodes->carriers.count;
    ready->carrier = ready->carrier_count == 1 ? ready->carriers->version : nullptr;
}

void nodes_conclude(struct nodes *nodes, struct event_done *done)
{
    done->idle_seconds = driver_idle_seconds(nodes->driver);
    done->libraries = nodes->started_mpis.items;
    done->library_count = nodes->started_mpis.count;
    nodes->started_mpis = (struct site_mpis){};
}

void nodes_start(struct nodes *nodes, const char *proxy)
{
    if (slots_socket_count(nodes->slots))
        nodes->handlers->tell_gateway(nodes->context, slots_start_gateway(nodes->slots));
    for (size_t i = 0; i < nodes->count; i++)
        helper_tell(&nodes->list[i], slots_start_node(nodes->slots, i, proxy, nodes->fences));
    driver_note_start(nodes->driver);
}

void nodes_announce_modes(struct nodes *nodes)
{
    for (json_t *message; (message = slots_decide_mode(nodes->slots));)
        tell_all(nodes, message);
}

void nodes_renew_proxy(struct nodes *nodes, const char *proxy)
{
    tell_all(nodes, MESSAGE(node_proxy, proxy));
}

void nodes_signal(struct nodes *nodes, int signal)
{
    tell_all(nodes, MESSAGE(node_signal, .number = signal));
}

void nodes_warn(struct nodes *nodes, int signal)
{
    tell_all(nodes, MESSAGE(node_signal, .number = signal, .is_warning = true));
}

void nodes_hear_fence(struct nodes *nodes, unsigned site, const struct event_fence *event)
{
    fences_hear(nodes->fences, site, event);
}

bool nodes_hold_back(struct nodes *nodes, json_t *event)
{
    return driver_holds_back(nodes->driver, event);
}

bool nodes_hold_a_failure(const struct nodes *nodes)
{
    return driver_is_inquiring(nodes->driver);
}

/* Runs when the time to stop is up. It first abandons the helpers, which sends SIGTERM to their
 * commands. On a later run it kills the commands that are left. */
static void enforce_stop(void *context)
{
    struct nodes *nodes = context;

    if (nodes_have_finished(nodes))
        allocation_signal(&nodes->allocation, ALLOCATION_ALL_NODES, SIGKILL);
    for (size_t i = 0; i < nodes->count; i++)
        if (!nodes->handlers->is_sending_files(nodes->context, i))
            helper_abandon(&nodes->list[i]);
    task_after(nodes->enforcer, STOP_SECONDS);
}

void nodes_allow_grace(struct nodes *nodes, int signal, double seconds)
{
    nodes->stop_signal = signal ? signal : SIGTERM;
    nodes->grace = seconds;
}

/* One helper has given its ranks `seconds` to end, so allow the other helpers as long. */
static void extend_grace(struct nodes *nodes, double seconds)
{
    if (seconds <= nodes->grace)
        return;
    nodes->grace = seconds;
    if (nodes->stopping)
        task_after(nodes->enforcer, plan_respite(nodes->job->plan) + seconds + STOP_SECONDS);
}

/* At a time limit or a pre-emption, and in whatever but the user follows a warning. */
static bool ranks_may_save(const struct nodes *nodes)
{
    const struct job_state *state = nodes->job->state;
    const struct failure *first = &state->first;

    if (nodes->stop_signal || (first->message && first->member == PLAN_LAUNCHER(state->plan)))
        return false;
    return state->warned
           || (first->message
               && (first->reason == REASON_TIMEOUT || first->reason == REASON_PREEMPTED));
}

static void begin_stopping(struct nodes *nodes)
{
    const struct plan *plan = nodes->job->plan;
    struct node_stop stop = {.number = nodes->stop_signal ? nodes->stop_signal : SIGTERM,
                             .grace = nodes->grace};

    if (ranks_may_save(nodes))
        stop = (struct node_stop){SIGTERM, plan_grace(plan), plan_respite(plan)};
    nodes->grace = stop.grace;
    nodes->stopping = true;
    task_cancel(nodes->explainer);
    for (size_t i = 0; i < nodes->count; i++) {
        if (nodes->list[i].control)
            helper_tell(&nodes->list[i], MESSAGE_OF(node_stop, &stop));
        else
            helper_abandon(&nodes->list[i]);
    }
    task_after(nodes->enforcer, plan_respite(plan) + stop.grace + STOP_SECONDS);
}

void nodes_stop(struct nodes *nodes)
{
    if (!nodes->stopping)
        begin_stopping(nodes);
    if (nodes_have_finished(nodes))
        driver_release(nodes->driver);
}

bool nodes_have_finished(const struct nodes *nodes)
{
    return nodes->finished_count == nodes->count;
}

size_t nodes_count(const struct nodes *nodes)
{
    return nodes->count;
}

const char *nodes_name(const struct nodes *nodes, size_t node)
{
    return helper_name(&nodes->list[node]);
}

bool nodes_one_has_finished(const struct nodes *nodes, size_t node)
{
    return nodes->list[node].finished;
}

bool nodes_are_released(const struct nodes *nodes)
{
    return nodes->allocation.commands_running == 0;
}

void nodes_tick(struct nodes *nodes)
{
    double lease = nodes->job->plan->lease;

    for (size_t i = 0; i < nodes->count; i++) {
        struct node_link *node = &nodes->list[i];
        if (!node->control)
            continue;
        if (++node->silence <= lease + 1)
            continue;
        site_job_fail(nodes->job, REASON_NODE, EXIT_GRIDRUN,
                      "node %s has been silent for %s; ask the site to check that node",
                      helper_name(node), duration_format(lease).text);
        helper_abandon(node);
    }
}

/* The back end's command usually knows why a helper went, and ends just after it. */
static const double EXPLANATION_SECONDS = 0.3;

static void connection_broke(void *context)
{
    struct node_link *node = context;
    struct nodes *nodes = node->nodes;

    channel_drop(&node->control);
    channel_drop(&node->output);
    if (nodes->stopping) {
        helper_abandon(node);
    } else if (!nodes->vanished) {
        nodes->vanished = node;
        task_after(nodes->explainer, EXPLANATION_SECONDS);
    }
}

static void take_ready(struct node_link *node, const struct node_ready *message)
{
    struct nodes *nodes = node->nodes;
    char **name = &nodes->allocation.nodes.items[node->index];
    struct error why;

    if (!**name)
        replace_text(name, xstrdup(message->host));
    nodes->handlers->ready(nodes->context, node->index, message);
    for (size_t i = 0; i < message->library_count; i++)
        site_mpis_add(&nodes->found_mpis, &message->libraries[i]);
    for (size_t i = 0; i < message->carrier_count; i++)
        site_carriers_add(&nodes->carriers, &message->carriers[i]);
    for (size_t i = 0; i < message->problem_count; i++) {
        const struct node_problem *problem = &message->problems[i];
        error_format(&why, "node %s: %s", helper_name(node), problem->message);
        if (problem->subjob < nodes->allocation.subjob_count)
            site_job_refuse_subjob(nodes->job, problem->subjob, problem->code, why.text);
    }
    if (!node->ready)
        nodes->ready_count++;
    node->ready = true;
    site_job_wake(nodes->job);
}

static void take_failure(struct node_link *node, const struct event_fail *failure)
{
    extend_grace(node->nodes, failure->grace);
    site_job_fail(node->nodes->job, failure_reason_parse(failure->reason), failure->code,
                  "node %s: %s", helper_name(node), failure->message);
}

/* The first rank speaks for its sub-job. If others differ, they fail when they compare MPIs. */
static void take_loaded(struct nodes *nodes, const struct event_loaded *event)
{
    const size_t subjob = event->mpi.subjob;

    if (subjob >= nodes->job->plan->subjob_count || nodes->has_loaded[subjob])
        return;
    nodes->has_loaded[subjob] = true;
    site_job_emit(nodes->job, MESSAGE_OF(event_loaded, event));
}

static void take_unsaved(const struct node_link *node, const struct event_unsaved *unsaved)
{
    const struct site_job *job = node->nodes->job;
    struct error why;

    error_format(&why, "at site %s, on node %s, %s", job->config->name, helper_name(node),
                 unsaved->why);
    site_job_emit(job, MESSAGE(event_unsaved, why.text));
}

static void take_message(struct node_link *node, const json_t *json)
{
    static const struct schema *const known[] = {
        &node_beat_schema,    &node_fence_schema,    &node_ready_schema,    &node_note_schema,
        &event_fail_schema,   &event_exit_schema,    &event_mpi_schema,     &node_library_schema,
        &event_loaded_schema, &event_warning_schema, &event_unsaved_schema, nullptr};
    union {
        struct node_beat beat;
        struct node_fence fence;
        struct node_ready ready;
        struct node_note note;
        struct event_fail fail;
        struct event_exit exit;
        struct event_mpi mpi;
        struct event_warning warning;
        struct event_unsaved unsaved;
        struct node_library library;
        struct event_loaded loaded;
    } message;
    struct nodes *nodes = node->nodes;
    struct site_job *job = nodes->job;
    const struct schema *type;
    struct error err;

    if (schema_decode_any(known, json, &type, &message, &err) < 0)
        site_job_fail(job, REASON_NODE, EXIT_GRIDRUN, "node %s: %s", helper_name(node), err.text);
    else if (type == &node_beat_schema)
        node->is_empty |= message.beat.finished;
    else if (type == &node_fence_schema)
        fences_enter(nodes->fences, &message.fence);
    else if (type == &node_ready_schema)
        take_ready(node, &message.ready);
    else if (type == &node_note_schema)
        nodes->handlers->note(nodes->context, helper_name(node), message.note.message);
    else if (type == &node_library_schema)
        site_mpis_add(&nodes->started_mpis,
                      &(struct subjob_mpi){message.library.subjob, message.library.name, false});
    else if (type == &event_loaded_schema)
        take_loaded(nodes, &message.loaded);
    else if (type == &event_fail_schema)
        take_failure(node, &message.fail);
    else if (type == &event_warning_schema && !job->state->warned)
        site_job_emit(job, MESSAGE_OF(event_warning, &message.warning));
    else if (type == &event_unsaved_schema && !job->state->unsaved)
        take_unsaved(node, &message.unsaved);
    else if (type == &event_exit_schema)
        site_job_emit(job, MESSAGE(event_exit, job->config->name, helper_name(node),
                                   message.exit.ranks, message.exit.rank_count));
    else if (type == &event_mpi_schema && !job_state_uses_mpi(job->state, message.mpi.world))
        site_job_emit(job, MESSAGE_OF(event_mpi, &message.mpi));
    schema_clear(type, &message);
}

static void finish_if_ended(struct node_link *node)
{
    if (!node->output_ended || !node->is_empty)
        return;
    if (!node->nodes->job->ranking && !node->nodes->stopping)
        site_job_fail(node->nodes->job, REASON_NODE, EXIT_GRIDRUN,
                      "node %s: its helper left before the job started", helper_name(node));
    helper_finish(node);
}

static void control_readable(void *context)
{
    struct node_link *node = context;
    struct frame frame;

    while (frame_take(node->control, &frame)) {
        json_t *message = frame_take_json(node->control, &frame);
        node->silence = 0;
        take_message(node, message);
        json_decref(message);
    }
    finish_if_ended(node);
}

/* After a failed write all later output is dropped, so that the user's output has no gap in it. */
static void spool_records(struct nodes *nodes)
{
    size_t size = evbuffer_get_length(nodes->records);
    struct error err;

    if (nodes->output_has_gap) {
        evbuffer_drain(nodes->records, size);
    } else if (spool_append(nodes->output, nodes->records, size, &err) < 0) {
        nodes->output_has_gap = true;
        site_job_fail(nodes->job, REASON_SITE, EXIT_GRIDRUN,
                      "%s; the output is cut short, so ask the site to make room", err.text);
    }
}

/* Whole records only, since all nodes write to one spool. */
static void output_readable(void *context)
{
    struct node_link *node = context;
    struct evbuffer *records = node->nodes->records;
    struct frame frame;

    while (spool_has_room(node->nodes->output) && frame_peek(node->output, &frame)) {
        do
            evbuffer_remove_buffer(node->output->input, records, FRAME_HEADER_SIZE + frame.size);
        while (evbuffer_get_length(records) < SPOOL_LEAD / 8 && frame_peek(node->output, &frame));
        node->nodes->handlers->divert_output(node->nodes->context, records);
        spool_records(node->nodes);
    }
    node->output_ended = channel_is_exhausted(node->output);
    finish_if_ended(node);
}

void nodes_resume_output(struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->list[i].output && evbuffer_get_length(nodes->list[i].output->input))
            channel_reread(nodes->list[i].output);
}

/* Returns nullptr, having refused the stream, if the node has no more part in the job. */
static struct node_link *accept_stream(struct nodes *nodes, size_t index, struct channel *stream)
{
    if (index >= nodes->count || nodes->list[index].finished) {
        rest_refuse(stream, 410, "the job has ended");
        return nullptr;
    }
    rest_accept(stream);
    return &nodes->list[index];
}

void nodes_connect_control(struct nodes *nodes, size_t index, struct channel *stream)
{
    static const struct channel_handlers handlers = {control_readable, nullptr, connection_broke};
    struct node_link *node = accept_stream(nodes, index, stream);

    if (!node)
        return;
    channel_destroy(node->control);
    node->control = stream;
    node->connected = true;
    channel_watch(stream, &handlers, node);
    if (nodes->may_prepare)
        helper_prepare(node);
}

void nodes_connect_output(struct nodes *nodes, size_t index, struct channel *stream)
{
    static const struct channel_handlers handlers = {output_readable, nullptr, connection_broke};
    struct node_link *node = accept_stream(nodes, index, stream);

    if (!node)
        return;
    channel_destroy(node->output);
    node->output = stream;
    channel_watch(stream, &handlers, node);
}

static void stop(void *nodes)
{
    nodes_stop(nodes);
}

struct nodes *nodes_create(struct site_job *job, struct spool *output,
                           const struct nodes_handlers *handlers, void *context)
{
    static const struct driver_handlers driver_handlers = {take_placement, lose, stop,
                                                           take_local_socket};
    struct nodes *nodes = xcalloc(1, sizeof *nodes);

    *nodes = (struct nodes){.job = job, .output = output, .handlers = handlers, .context = context};
    nodes->driver = driver_create(job, &nodes->allocation, &driver_handlers, nodes);
    nodes->has_loaded = xcalloc(job->plan->subjob_count, sizeof *nodes->has_loaded);
    nodes->fences = fences_create(job, tell_listed, nodes);
    nodes->grace = GRACE_SECONDS;
    nodes->records = xcheck(evbuffer_new());
    nodes->reaper = task_on_signal(job->loop, SIGCHLD, reap_commands, nodes);
    nodes->explainer = task_create(job->loop, explain_loss, nodes);
    nodes->enforcer = task_create(job->loop, enforce_stop, nodes);
    return nodes;
}

void nodes_destroy(struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        helper_abandon(&nodes->list[i]);
    slots_destroy(nodes->slots);
    fences_destroy(nodes->fences);
    driver_destroy(nodes->driver);
    allocation_clear(&nodes->allocation);
    site_mpis_clear(&nodes->found_mpis);
    site_mpis_clear(&nodes->started_mpis);
    site_carriers_clear(&nodes->carriers);
    free(nodes->has_loaded);
    evbuffer_free(nodes->records);
    task_destroy(nodes->reaper);
    task_destroy(nodes->explainer);
    task_destroy(nodes->enforcer);
    free(nodes->list);
    free(nodes);
}
