/* What a job's manager and its gateway say to each other. Both are of the same site and version.
 *
 * The gateway holds every connection of the job at the site and never touches a disk, so a manager
 * that waits for one holds up no message. They share one stream socket, on which the gateway is an
 * HTTP/2 client. Its first request is their control stream, of the frames below. Every other
 * request is one that it passes on, from the job's owner or from a node helper.
 *
 * Each takes the end of that socket for the end of the other. */
#ifndef GRAM_GATEWAY_PROTOCOL_H
#define GRAM_GATEWAY_PROTOCOL_H

#include "protocol/event.h"

/* The owner's requests have paths that start with this, and helpers' requests do not. */
#define GATEWAY_OWNER_PATH "/v1/jobs/"

enum gateway_frame {
    GATEWAY_MESSAGE, /* a MESSAGE() of a struct below */
    /* The text of an event. To the gateway, one to broadcast. From it, one of another member, which
     * the frame's number names. */
    GATEWAY_EVENT,
};

/* A helper on the head inherits its sockets. The manager gives the gateway their other ends over a
 * second, local socket: each with a uint32_t, which is a slot or this. */
enum { GATEWAY_LOCAL_HELPER = INT32_MAX };

/* Messages from the manager. */

/* Sent every second, with what the gateway needs to fail the job in the manager's stead. */
struct gateway_beat {
    long clock;
    const char *site_name;
};

/* Link to a site at the address that it announced. */
struct gateway_dial {
    unsigned site;
    struct event_address address;
};

/* Consecutive slots, and the ranks that they have become. */
struct gateway_run {
    uint32_t first_slot, first_rank, count, world_first, world_size;
};

/* Start to carry the ranks' frames. */
struct gateway_start {
    struct event_release release;
    struct gateway_run *runs;
    size_t run_count;
};

/* The ranks have ended. The answer is an event_done that says only what was sent where. */
struct gateway_tally {
    bool unused;
};

/* Messages from the gateway. It also sends event_relaying, for the manager to emit. */

struct gateway_member {
    unsigned silence; /* see overlay_silence() */
    unsigned culprit; /* see topology_find_culprits() */
    bool lags;        /* its events have not come for a whole lease; see overlay_lag() */
};

/* Sent every second, and when a link changes. */
struct gateway_status {
    struct gateway_member *members;
    size_t member_count;
    bool launcher_was_heard;
    unsigned round_trip; /* see traffic_round_trip(); in microseconds */
};

/* Sent when either number changes. */
struct gateway_callers {
    size_t clients; /* open HTTP/2 connections */
    size_t slots;   /* that have a socket */
};

/* Messages to a site that is heard have not moved for a whole lease. */
struct gateway_stall {
    unsigned site;
    struct index *through; /* the relays of the present route, in order */
    size_t through_count;
};

/* The site's administrator, or a SIGTERM, has cancelled the job. */
struct gateway_cancel {
    bool unused;
};

extern const struct schema gateway_beat_schema, gateway_dial_schema, gateway_start_schema,
    gateway_tally_schema, gateway_status_schema, gateway_callers_schema, gateway_stall_schema,
    gateway_cancel_schema;

#endif
