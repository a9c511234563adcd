/* The one place that knows all the parts of a gateway. It wires them together, and speaks to the
 * manager. */
#include "gram/gateway/gateway_process.h"

#include "common/io/local_socket.h"
#include "common/io/socket_channel.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "gram/gateway/connections.h"
#include "gram/gateway/rank_sockets.h"
#include "gram/gateway/requests.h"
#include "gram/gateway/traffic.h"
#include "gram/node_protocol.h"
#include "protocol/state.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Time for the manager's last events to leave, and then between looks at the remaining clients. */
static const double LINGER_SECONDS = 0.02;
enum { CLOSING_SECONDS = 10, GRACE_SECONDS = 1 };
/* Longer events, such as fences, are passed on unread. */
enum { CANCEL_SIZE_MAX = 1024 };
/* Beats that come through relays can be this late. */
enum { HEARD_WITHIN_SECONDS = 2 };

struct gateway_process {
    const struct gateway_setup *setup;
    const struct plan *plan;
    struct event_base *loop;
    struct overlay *overlay; /* nullptr once the links are closed */
    struct connections *connections;
    struct rank_sockets *rank_sockets;
    struct requests *requests;
    bool *relay_is_told; /* by site */
    unsigned *stalled;   /* by site: seconds in which it was heard, and our messages did not move */
    struct uplink_meter uplink;
    struct rate_cap cap;

    struct http *manager; /* this and `control` are nullptr once it has gone */
    struct channel *control;
    struct gateway_beat last_beat;
    unsigned manager_silence;
    bool is_cancelled;
    json_t *stop; /* a node_stop, from when a cancel is heard until we send it */
    double manager_left_at;
    struct task *reporter, *handover, *ender, *on_term;
};

/* Takes the reference. */
static void tell_manager(const struct gateway_process *process, json_t *message)
{
    if (process->control)
        frame_put_json(process->control->output, GATEWAY_MESSAGE, 0, message);
    else
        json_decref(message);
}

static void describe_members(const struct gateway_process *process, struct gateway_status *status)
{
    const unsigned count = PLAN_LAUNCHER(process->plan) + 1;
    bool *is_heard = xcalloc(count, sizeof *is_heard);
    unsigned *culprits = xcalloc(count, sizeof *culprits);

    /* A relay and the members behind it fall silent within a beat or two of each other. */
    for (unsigned member = 0; member < count; member++)
        is_heard[member] =
            2 * overlay_silence(process->overlay, member) <= process->plan->lease + 1;
    topology_find_culprits(overlay_topology(process->overlay), is_heard, culprits);
    for (unsigned member = 0; member < count; member++)
        *ARRAY_APPEND(status->members, status->member_count) = (struct gateway_member){
            overlay_silence(process->overlay, member), culprits[member],
            overlay_lag(process->overlay, member) > process->plan->lease + OVERLAY_LAG_NOISE};
    free(culprits);
    free(is_heard);
}

/* A manager that does not read is spared these, since each replaces the one before. */
static void report_status(void *context)
{
    const struct gateway_process *process = context;
    const unsigned launcher = PLAN_LAUNCHER(process->plan);

    if (!process->control || !channel_has_room(process->control))
        return;
    struct gateway_status status = {
        .launcher_was_heard = overlay_has_heard_from(process->overlay, launcher),
        .round_trip = traffic_round_trip(process->overlay, process->plan),
    };
    describe_members(process, &status);
    tell_manager(process, MESSAGE_OF(gateway_status, &status));
    CLEAR(gateway_status, &status);
}

static void report_callers(void *context)
{
    const struct gateway_process *process = context;

    if (process->control)
        tell_manager(process,
                     MESSAGE(gateway_callers, connections_count_clients(process->connections),
                             rank_sockets_count(process->rank_sockets)));
}

static void report_traffic(const struct gateway_process *process)
{
    struct event_done done = {};

    traffic_tally(process->overlay, process->plan, &done);
    tell_manager(process, MESSAGE_OF(event_done, &done));
    CLEAR(event_done, &done);
}

static void report_new_relays(const struct gateway_process *process)
{
    struct event_relaying relaying = {};

    traffic_list_new_relays(process->overlay, process->plan, process->relay_is_told, &relaying);
    if (relaying.relay_count)
        tell_manager(process, MESSAGE_OF(event_relaying, &relaying));
    CLEAR(event_relaying, &relaying);
}

/* A site that is silent is left to the lease, which names it and not the path. */
static void report_stalls(const struct gateway_process *process)
{
    for (unsigned site = 0; site < process->plan->site_count; site++) {
        unsigned *stalled = &process->stalled[site];
        if (overlay_silence(process->overlay, site) > HEARD_WITHIN_SECONDS)
            continue;
        *stalled = MIN(*stalled + 1, rank_sockets_stalled_seconds(process->rank_sockets, site));
        if (*stalled <= process->plan->lease + HEARD_WITHIN_SECONDS)
            continue;
        struct gateway_stall stall = {.site = site};
        traffic_trace_route(process->overlay, process->plan, process->setup->submission->site,
                            &stall);
        tell_manager(process, MESSAGE_OF(gateway_stall, &stall));
        CLEAR(gateway_stall, &stall);
        *stalled = 0;
    }
}

/* In bytes a second, or 0 if no limit is known. */
static uint64_t find_wan_rate(struct gateway_process *process)
{
    const uint64_t cap = process->setup->rate;

    traffic_measure_uplink(process->overlay, process->plan, &process->uplink);
    uint64_t measured = process->uplink.bytes_per_second;
    return cap && measured ? MIN(cap, measured) : MAX(cap, measured);
}

static void cancel(void *process)
{
    tell_manager(process, MESSAGE(gateway_cancel, false));
}

/* Ending. */

static void close_links(struct gateway_process *process)
{
    rank_sockets_destroy(process->rank_sockets);
    overlay_destroy(process->overlay);
    process->rank_sockets = nullptr;
    process->overlay = nullptr;
}

/* A slow reader may have yet to take the end of an answer that the manager completed. */
static void continue_ending(void *context)
{
    struct gateway_process *process = context;

    close_links(process);
    connections_close_idle(process->connections);
    if (connections_count_clients(process->connections)
        && time_monotonic() < process->manager_left_at + process->setup->patience)
        task_after(process->ender, LINGER_SECONDS);
    else
        event_base_loopbreak(process->loop);
}

static void part_from_manager(struct gateway_process *process)
{
    channel_drop(&process->control);
    http_destroy(process->manager);
    process->manager = nullptr;
    process->manager_left_at = time_monotonic();
    task_cancel(process->handover);
    connections_stop(process->connections);
    task_after(process->ender, LINGER_SECONDS);
}

static void give_up_on_manager(struct gateway_process *process)
{
    const unsigned site = process->setup->submission->site;
    const char *name = process->last_beat.site_name;
    struct error why;

    error_format(&why,
                 "the job's manager has not answered for %s, as when the file system of its spool "
                 "hangs; ask the site to check that",
                 duration_format(process->setup->patience).text);
    struct event_fail failure = event_fail_at(name ? name : process->plan->sites[site].contact,
                                              REASON_SITE, EXIT_GRIDRUN, &why);
    failure.lost = site;
    char *text = job_state_stamp(&(struct job_state){.clock = process->last_beat.clock},
                                 MESSAGE_OF(event_fail, &failure));
    overlay_broadcast(process->overlay, text, strlen(text));
    free(text);
    part_from_manager(process);
}

/* What the manager says. */

static void take_message(struct gateway_process *process, const json_t *json)
{
    static const struct schema *const known[] = {&gateway_beat_schema, &gateway_dial_schema,
                                                 &gateway_start_schema, &gateway_tally_schema,
                                                 nullptr};
    union {
        struct gateway_beat beat;
        struct gateway_dial dial;
        struct gateway_start start;
        struct gateway_tally tally;
    } message;
    const struct schema *type;
    struct error err;

    if (schema_decode_any(known, json, &type, &message, &err) < 0) {
        channel_fail(process->control, err.text);
    } else if (type == &gateway_beat_schema) {
        CLEAR(gateway_beat, &process->last_beat);
        process->last_beat =
            (struct gateway_beat){message.beat.clock, xstrdup(message.beat.site_name)};
    } else if (type == &gateway_dial_schema) {
        connections_hear_address(process->connections, message.dial.site, &message.dial.address);
    } else if (type == &gateway_start_schema) {
        rank_sockets_start(process->rank_sockets, &message.start);
    } else if (type == &gateway_tally_schema) {
        report_traffic(process);
    }
    schema_clear(type, &message);
}

static void control_readable(void *context)
{
    struct gateway_process *process = context;
    struct channel *control = process->control;
    struct frame frame;

    while (frame_take(control, &frame)) {
        process->manager_silence = 0;
        if (frame.type == GATEWAY_EVENT) {
            overlay_broadcast(process->overlay,
                              (const char *)evbuffer_pullup(control->input, frame.size),
                              frame.size);
            evbuffer_drain(control->input, frame.size);
            continue;
        }
        json_t *message = frame_take_json(control, &frame);
        take_message(process, message);
        json_decref(message);
    }
    if (control->input_ended || control->failure)
        part_from_manager(process);
}

static void manager_left(void *context, const char *why)
{
    struct gateway_process *process = context;

    channel_fail(process->control, why);
    control_readable(process);
}

static void take_slot(void *context, size_t slot, int socket)
{
    struct gateway_process *process = context;

    rank_sockets_add(process->rank_sockets, slot, socket);
    report_callers(process);
}

static void take_handover(void *context)
{
    struct gateway_process *process = context;
    uint32_t slot;
    int socket;

    if (local_socket_receive(process->setup->handover_socket, &slot, sizeof slot, &socket) <= 0)
        task_cancel(process->handover);
    else if (socket >= 0 && slot == GATEWAY_LOCAL_HELPER)
        connections_admit_helper(process->connections,
                                 socket_channel_open(process->loop, socket, nullptr));
    else if (socket >= 0)
        take_slot(process, slot, socket);
}

/* The overlay's handlers. */

static void note_cancel(struct gateway_process *process, const char *data, size_t size)
{
    json_t *event = json_loadb(data, size, 0, nullptr);
    struct event_fail failure;

    if (EVENT_READ(event_fail, event, &failure)) {
        int number = failure.signal ? process_find_signal(failure.signal) : 0;
        process->is_cancelled = failure_reason_parse(failure.reason) == REASON_CANCELLED;
        if (process->is_cancelled)
            process->stop = MESSAGE(node_stop, number ? number : SIGTERM,
                                    failure.grace == EVENT_NONE ? GRACE_SECONDS : failure.grace, 0);
        CLEAR(event_fail, &failure);
    }
    json_decref(event);
}

/* While the manager waits for a disk, helpers must not take it for dead, nor run on after a
 * cancel. */
static void stand_in_for_manager(struct gateway_process *process)
{
    requests_tell_helpers(process->requests,
                          MESSAGE(node_beat, .wan_rate = find_wan_rate(process)));
    if (process->stop && process->manager_silence > HEARD_WITHIN_SECONDS) {
        requests_tell_helpers(process->requests, process->stop);
        process->stop = nullptr;
    }
}

static void heard(void *context, unsigned origin, const char *data, size_t size)
{
    struct gateway_process *process = context;

    if (!process->is_cancelled && size <= CANCEL_SIZE_MAX)
        note_cancel(process, data, size);
    if (process->control && origin != process->setup->submission->site)
        frame_put(process->control->output, (struct frame){GATEWAY_EVENT, origin, (uint32_t)size},
                  data);
}

static void tick(void *context)
{
    struct gateway_process *process = context;

    if (!process->control)
        return;
    if (++process->manager_silence > process->setup->patience) {
        give_up_on_manager(process);
        return;
    }
    stand_in_for_manager(process);
    report_status(process);
    report_new_relays(process);
    report_stalls(process);
}

static void link_changed(void *context, unsigned peer)
{
    struct gateway_process *process = context;

    connections_review_link(process->connections, peer);
    task_soon(process->reporter);
}

static void serve_owner(void *context, struct channel *stream)
{
    const struct gateway_process *process = context;

    if (process->manager)
        requests_serve_owner(process->requests, process->manager, stream);
    else
        channel_destroy(stream);
}

static void serve_helper(void *context, struct channel *stream)
{
    const struct gateway_process *process = context;

    if (process->manager)
        requests_serve_helper(process->requests, process->manager, stream);
    else
        channel_destroy(stream);
}

static void create_parts(struct gateway_process *process)
{
    static const struct overlay_handlers for_overlay = {heard, tick, link_changed};
    static const struct connections_handlers for_connections = {serve_owner, serve_helper,
                                                                take_slot, report_callers, cancel};
    static const struct http_handlers for_manager = {nullptr, manager_left};
    static const struct channel_handlers for_control = {control_readable, nullptr,
                                                        control_readable};
    const struct gateway_setup *setup = process->setup;
    const unsigned site = setup->submission->site, launcher = PLAN_LAUNCHER(process->plan);
    struct event_base *loop = process->loop;

    process->relay_is_told = xcalloc(launcher, sizeof(bool));
    process->stalled = xcalloc(launcher, sizeof(unsigned));
    process->reporter = task_create(loop, report_status, process);
    process->ender = task_create(loop, continue_ending, process);
    process->on_term = task_on_signal(loop, SIGTERM, cancel, process);
    process->handover = task_on_readable(loop, setup->handover_socket, take_handover, process);
    process->manager =
        http_open(socket_channel_open(loop, setup->manager_socket, nullptr), &for_manager, process);
    process->control = http_request(process->manager, "POST", "/gateway");
    channel_watch(process->control, &for_control, process);
    process->overlay =
        overlay_create(loop, site, launcher + 1, setup->incarnation, &for_overlay, process);
    process->cap.bytes_per_second = (double)setup->rate;
    overlay_set_cap(process->overlay, &process->cap);
    overlay_set_compression(process->overlay, !process->plan->no_compression);
    process->rank_sockets = rank_sockets_create(loop, process->overlay, process->plan, site);
    process->requests = requests_create(plan_name_at(process->plan, site),
                                        overlay_link(process->overlay, launcher), &process->cap);
    process->connections =
        connections_create(loop, setup, process->overlay, &for_connections, process);
}

void gateway_process_run(const struct gateway_setup *setup)
{
    struct gateway_process process = {
        .setup = setup, .plan = &setup->submission->plan, .loop = loop_create()};

    process_raise_fd_limit();
    create_parts(&process);
    event_base_dispatch(process.loop);
    connections_destroy(process.connections);
    task_destroy(process.reporter);
    task_destroy(process.handover);
    task_destroy(process.ender);
    task_destroy(process.on_term);
    CLEAR(gateway_beat, &process.last_beat);
    free(process.relay_is_told);
    free(process.stalled);
    json_decref(process.stop);
    /* The closed connections now send their last bytes, unless their peers have vanished. */
    alarm(CLOSING_SECONDS);
    event_base_dispatch(process.loop);
    requests_destroy(process.requests);
    event_base_free(process.loop);
}
