#include "protocol/event.h"

#include "common/util/memory.h"

#include <string.h>

SCHEMA(event_address, TEXT(event_address, host), FIELD(event_address, port));
static TUPLE(rank_run, FIELD(rank_run, subjob), FIELD(rank_run, node), FIELD(rank_run, count));
SCHEMA(subjob_mpi, FIELD(subjob_mpi, subjob), OPTIONAL_TEXT(subjob_mpi, name),
       OPTIONAL(subjob_mpi, routable));
SCHEMA(node_carrier, OPTIONAL_TEXT(node_carrier, version), TEXT(node_carrier, machine),
       TEXT(node_carrier, libc), OPTIONAL_TEXT(node_carrier, obstacle));
SCHEMA(event_ready, TEXT(event_ready, name), OPTIONAL(event_ready, nodes),
       OPTIONAL_ARRAY(event_ready, placement, run_count, rank_run), OPTIONAL(event_ready, workdirs),
       OPTIONAL(event_ready, mpis), OPTIONAL_TEXT(event_ready, note),
       OPTIONAL_ARRAY(event_ready, libraries, library_count, subjob_mpi),
       OPTIONAL_ARRAY(event_ready, carriers, carrier_count, node_carrier),
       OPTIONAL_TEXT(event_ready, carrier));
SCHEMA(event_waiting, FIELD(event_waiting, serial), OPTIONAL_TEXT(event_waiting, scheduler_id),
       OPTIONAL_TEXT(event_waiting, waiting_for), OPTIONAL(event_waiting, has_nodes),
       OPTIONAL(event_waiting, waits_for_others), OPTIONAL(event_waiting, forecast));
SCHEMA(event_withdraw, FIELD(event_withdraw, subjob), TEXT(event_withdraw, why));
SCHEMA(event_release, OPTIONAL_ARRAY(event_release, left_out, left_out_count, index),
       OPTIONAL(event_release, carried), OPTIONAL(event_release, undecided),
       OPTIONAL_TEXT(event_release, carrier), OPTIONAL(event_release, time));
SCHEMA(event_mpi, FIELD(event_mpi, world));
SCHEMA(event_loaded, NESTED(event_loaded, mpi, subjob_mpi));
SCHEMA(event_fence, FIELD(event_fence, puts), FIELD(event_fence, complete),
       FIELD(event_fence, round_trip));
SCHEMA(rank_end, FIELD(rank_end, rank), FIELD(rank_end, world), FIELD(rank_end, code),
       OPTIONAL(rank_end, signal), OPTIONAL(rank_end, alone), OPTIONAL(rank_end, aborted),
       OPTIONAL(rank_end, finalized), OPTIONAL(rank_end, stopped), OPTIONAL(rank_end, warned));
SCHEMA(event_exit, TEXT(event_exit, site), TEXT(event_exit, node),
       ARRAY(event_exit, ranks, rank_count, rank_end));
SCHEMA(event_fail, FIELD(event_fail, reason), TEXT(event_fail, message),
       OPTIONAL_TEXT(event_fail, site_name), FIELD(event_fail, code),
       OPTIONAL_NUMBER(event_fail, site, EVENT_NONE), OPTIONAL_NUMBER(event_fail, lost, EVENT_NONE),
       OPTIONAL(event_fail, signal), OPTIONAL_NUMBER(event_fail, grace, EVENT_NONE),
       OPTIONAL(event_fail, gentle), OPTIONAL(event_fail, vanished));
SCHEMA(event_signal, FIELD(event_signal, name));
SCHEMA(event_warning, FIELD(event_warning, signal));
SCHEMA(event_unsaved, TEXT(event_unsaved, why));
static TUPLE(relayed, FIELD(relayed, site), FIELD(relayed, bytes),
             ARRAY(relayed, through, through_count, index));
static TUPLE(link_use, FIELD(link_use, member), FIELD(link_use, round_trip_us),
             FIELD(link_use, streams), FIELD(link_use, bytes), FIELD(link_use, wire_bytes));
SCHEMA(event_relaying, ARRAY(event_relaying, relays, relay_count, relayed));
SCHEMA(event_done, ALWAYS_SENT(event_done, notes), OPTIONAL(event_done, results),
       OPTIONAL(event_done, output_size), OPTIONAL_ARRAY(event_done, relays, relay_count, relayed),
       OPTIONAL_ARRAY(event_done, links, link_count, link_use),
       OPTIONAL_ARRAY(event_done, libraries, library_count, subjob_mpi),
       OPTIONAL(event_done, idle_seconds));
SCHEMA(event_collected, OPTIONAL(event_collected, keep));

static const char *const reason_names[] = {
    [REASON_EXIT] = "exit",           [REASON_SIGNAL] = "signal",
    [REASON_ABORT] = "abort",         [REASON_TIMEOUT] = "timeout",
    [REASON_CANCELLED] = "cancelled", [REASON_MEMORY] = "memory",
    [REASON_PREEMPTED] = "preempted", [REASON_NODE] = "node",
    [REASON_NETWORK] = "network",     [REASON_CREDENTIAL] = "credential",
    [REASON_STAGING] = "staging",     [REASON_SITE] = "site",
    [REASON_USAGE] = "usage",
};

const char *failure_reason_name(enum failure_reason reason)
{
    return reason_names[reason];
}

enum failure_reason failure_reason_parse(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(reason_names); i++)
        if (strcmp(name, reason_names[i]) == 0)
            return (enum failure_reason)i;
    return REASON_SITE;
}

struct event_fail event_fail_of(enum failure_reason reason, int code, const char *message)
{
    return (struct event_fail){.reason = reason_names[reason],
                               .message = message,
                               .code = code,
                               .site = EVENT_NONE,
                               .lost = EVENT_NONE,
                               .grace = EVENT_NONE};
}

struct event_fail event_fail_at(const char *site_name, enum failure_reason reason, int code,
                                struct error *message)
{
    struct event_fail failure = event_fail_of(reason, code, message->text);

    error_prefix(message, "site %s", site_name);
    failure.site_name = site_name;
    return failure;
}

json_t *event_failure(enum failure_reason reason, int code, const char *format, ...)
{
    struct error message;

    error_format_rest(&message, format);
    struct event_fail failure = event_fail_of(reason, code, message.text);
    return MESSAGE_OF(event_fail, &failure);
}
