/* What members of a job tell each other. An event is one of these structs, as MESSAGE() encodes it
 * (common/util/schema.h), with a Lamport "clock". Events are stored in journals, so a field that is
 * added must be optional. Those that a member does not know, or cannot decode, are ignored. */
#ifndef PROTOCOL_EVENT_H
#define PROTOCOL_EVENT_H

#include "common/util/schema.h"

/* The version of submissions and of all messages after one. Both ends must have the same. */
enum { PROTOCOL_VERSION = 2 };

/* What a site that was reached through ssh writes before it speaks HTTP/2. */
#define PROTOCOL_GREETING "\ngridagent is here\n"

/* From a site that was reached through ssh: others can try to link to it there. */
struct event_address {
    const char *host;
    int port;
};

/* Consecutive ranks of one sub-job on one node. */
struct rank_run {
    size_t subjob, node;
    uint32_t count;
};

/* The MPI of a sub-job's program. */
struct subjob_mpi {
    size_t subjob;
    const char *name; /* with its version; nullptr if it is not known, as behind a script */
    bool routable;    /* without a carrier */
};

/* What a node has for a carried job. */
struct node_carrier {
    const char *version;        /* of its own carrier; nullptr if it has none */
    const char *machine, *libc; /* as "x86_64" and "2.36" */
    const char *obstacle;       /* why it could not run its ranks carried, or nullptr */
};

/* From a site: it can start. */
struct event_ready {
    const char *name;
    struct strv nodes;
    struct rank_run *placement; /* in rank order within each sub-job */
    size_t run_count;
    json_t *workdirs; /* by sub-job: see json_get_bytes_at() */
    json_t *mpis;     /* in a dry run, its keys say which MPI each program would use */
    const char *note; /* for the user, in a dry run */
    /* These are given if the job may route messages, or is a dry run. */
    struct subjob_mpi *libraries;
    size_t library_count;
    struct node_carrier *carriers; /* one of each kind among its nodes */
    size_t carrier_count;
    const char *carrier; /* the version, if there is only one kind */
};

/* From a site: its scheduler has the job. The event with the highest serial is the current one. */
struct event_waiting {
    long serial;
    const char *scheduler_id;
    const char *waiting_for; /* nullptr unless it waits */
    /* See gram/manager/nodes/alignment.h. */
    bool has_nodes, waits_for_others;
    double forecast; /* of its start, in seconds since the epoch; or 0 */
};

/* From anyone: this loose sub-job cannot take part. */
struct event_withdraw {
    size_t subjob;
    const char *why;
};

/* From the launcher, or from a site in its absence: start, without these sub-jobs. */
struct event_release {
    struct index *left_out;
    size_t left_out_count;
    bool carried;        /* see protocol/mpi_mode.h */
    bool undecided;      /* some MPIs are not known yet, and may make it so */
    const char *carrier; /* the version that all must use; nullptr if the sites have the same */
    double time;         /* since the epoch, if it is from a site */
};

/* From a site: a rank has begun MPI. `world` is the first rank of its MPI_COMM_WORLD. */
struct event_mpi {
    long world;
};

/* From a site, once for a sub-job whose mode is undecided: the first of its ranks has come to use
 * this MPI. A rank that passes gridrun's library by gives no name. */
struct event_loaded {
    struct subjob_mpi mpi;
};

/* From a site: see gram/fence_puts.h. With `complete`, all its ranks of the shared world are in
 * their next fence. */
struct event_fence {
    json_t *puts;
    bool complete;
    long round_trip; /* of its slowest link, in microseconds */
};

struct rank_end {
    long rank, world;
    int code, signal;
    bool alone; /* it is the only rank in its world */
    bool aborted, finalized;
    bool stopped; /* gridrun stopped it */
    bool warned;  /* it had been sent the plan's signal */
};

/* From a site: ranks have ended. */
struct event_exit {
    const char *site, *node;
    struct rank_end *ranks;
    size_t rank_count;
};

enum { EVENT_NONE = -1 };

/* From anyone: the job has failed. Start from event_fail_of(). */
struct event_fail {
    const char *reason, *message;
    const char *site_name; /* that the message opens with; may be nullptr */
    int code;
    long site, lost;    /* the site at fault; the site out of reach; each may be EVENT_NONE */
    const char *signal; /* what a cancel sends the ranks first; may be nullptr */
    double grace;       /* seconds that the ranks then get to end, or EVENT_NONE */
    bool gentle;        /* the ranks run on */
    bool vanished;      /* the site's own processes were killed, as by a reboot */
};

/* From the launcher: pass this signal on to every rank. */
struct event_signal {
    const char *name;
};

/* From a site: a time limit or a pre-emption is near, so every rank is to get the plan's signal. */
struct event_warning {
    const char *signal;
};

/* From a site: what the ranks have saved in this attempt may be incomplete. */
struct event_unsaved {
    const char *why;
};

/* What one site sent to another by way of other members. */
struct relayed {
    unsigned site;
    uint64_t bytes;
    struct index *through;
    size_t through_count;
};

/* A site's link to another member, and the packets of messages that it sent there. */
struct link_use {
    unsigned member, round_trip_us, streams;
    uint64_t bytes, wire_bytes; /* before and after compression */
};

/* From a site: it has begun to send to these sites by way of others. */
struct event_relaying {
    struct relayed *relays;
    size_t relay_count;
};

/* From a site: nothing of the job runs there any more. */
struct event_done {
    struct strv notes; /* for the user */
    json_t *results;   /* the path of each output to fetch, by position (protocol/files.h) */
    uint64_t output_size;
    struct relayed *relays;
    size_t relay_count;
    struct link_use *links;
    size_t link_count;
    struct subjob_mpi *libraries; /* as the ranks named them */
    size_t library_count;
    double idle_seconds; /* for which it held nodes before the release */
};

/* From the launcher: it has all that it wants of the sites. */
struct event_collected {
    bool keep; /* it could not store everything, so keep it for a later coordinator */
};

extern const struct schema event_address_schema, event_ready_schema, event_waiting_schema,
    event_withdraw_schema, event_release_schema, event_mpi_schema, event_fence_schema,
    rank_end_schema, event_exit_schema, event_fail_schema, event_signal_schema,
    event_relaying_schema, event_done_schema, event_collected_schema, subjob_mpi_schema,
    node_carrier_schema, event_loaded_schema, event_warning_schema, event_unsaved_schema;

enum failure_reason {
    REASON_EXIT,
    REASON_SIGNAL,
    REASON_ABORT,
    REASON_TIMEOUT,
    REASON_CANCELLED,
    REASON_MEMORY,
    REASON_PREEMPTED,
    REASON_NODE,
    REASON_NETWORK,
    REASON_CREDENTIAL,
    REASON_STAGING,
    REASON_SITE,
    REASON_USAGE,
};

enum exit_status {
    EXIT_TIME_LIMIT = 124,
    EXIT_GRIDRUN = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_BY_SIGNAL = 128,
};

const char *failure_reason_name(enum failure_reason reason);

/* An unknown name is REASON_SITE. */
enum failure_reason failure_reason_parse(const char *name);

/* A failure with its optional members unset. `message` is borrowed, not copied. */
struct event_fail event_fail_of(enum failure_reason reason, int code, const char *message);

/* The same for a failure at a site, whose name is put before the cause in `message`. */
struct event_fail event_fail_at(const char *site_name, enum failure_reason reason, int code,
                                struct error *message);

/* The same, encoded. */
json_t *event_failure(enum failure_reason reason, int code, const char *format, ...) PRINTF_LIKE(3);

/* Whether `json` is a valid event of this type. If so, decodes it into `pointer`, for CLEAR(). */
#define EVENT_READ(tag, json, pointer)                                                             \
    (MESSAGE_IS(tag, json) && DECODE(tag, json, pointer, &(struct error){""}) == 0)

#endif
