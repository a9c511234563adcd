/* What a job's manager and its node helpers say to each other. They are of one site and one
 * version.
 *
 * A helper reads a struct node_config as JSON on stdin. It connects to the
 * manager, through the agent's port or on descriptor 3, and is an HTTP/2 client there:
 *
 *   POST /nodes/N/control   messages in both directions, each a frame with a MESSAGE()
 *   POST /nodes/N/output    its ranks' output records (gass/output/output_record.h)
 *   GET  /stdin             if it has the rank that reads stdin
 *
 * For files that it does not share with its head, each as gass/transfer/file_stream.h sends it:
 *
 *   GET  /files?file=K          an input, by its position in protocol/files.h
 *   POST /files/library         the library of a struct library_request (gass/cache/piece.h)
 *   PUT  /files?node=N&file=K   an output
 *   GET  /files/turn?node=N     answered when no node is at work: before outputs are sent, and
 *                               again before they are removed, which "keep" forbids
 *
 * Ranks are numbered within the site, as slots, until the release gives them their ranks. In a job
 * that routes, the helper also connects each slot to the gateway. */
#ifndef GRAM_NODE_PROTOCOL_H
#define GRAM_NODE_PROTOCOL_H

#include "protocol/event.h"

#define NODE_PROGRAM "gridrun-node"

/* A local helper's first descriptors: the manager, and then the gateway, once for each slot. */
enum { NODE_MANAGER_FD = 3, NODE_FIRST_GATEWAY_FD };

struct node_config {
    const char *version, *job, *key;
    long node;                 /* its number; */
    const char *node_variable; /* or unless NULL, the variable that holds that */
    double lease;
    const char *run_folder, *temporary_folder;
    bool scheduled;
    bool local; /* it is connected already, and has no use for the next three */
    int port;
    const char *head, *head_variable; /* the address, or a variable that starts with it */
    struct strv environment;          /* to set, as "NAME=value", and to unset, as "NAME" */
};

/* To a helper. */

struct node_file {
    size_t index; /* as in protocol/files.h, like the role */
    int role;
    const char *path;
    const char *marker; /* a node that sees this file shares `path` with the head */
};

/* A sub-job, with its variables filled in. */
struct node_program {
    size_t subjob;
    long appnum, cpus_per_rank;
    long gpus; /* these three for each rank, if the helper is to see to them */
    uint64_t memory;
    double cpu_time;
    const char *executable; /* NULL if it is among the files */
    const char *directory, *setup, *bind_to;
    const char *own_folder, *scratch; /* a node that lacks them makes them */
    const char *input;                /* stdin, for the node with the sub-job's first rank */
    bool directory_first, stage_libraries;
    struct strv arguments, environment, library_path;
    struct node_file *files;
    size_t file_count;
};

struct slot_run {
    size_t subjob;
    uint32_t first_slot, count;
};

struct node_prepare {
    const char *job_id, *site;
    unsigned site_index;
    bool delegates, routes, route_tcp, native_collectives;
    long stamp; /* see gass/transfer/unpacker.h */
    struct strv environment;
    struct node_program *programs;
    size_t program_count;
    struct slot_run *runs;
    size_t run_count;
};

/* Consecutive ranks of a world at one site. */
struct site_run {
    uint32_t site, count, lan;
};

struct world_layout {
    uint32_t first, size;
    bool routed;
    const char *mapping; /* MPICH's PMI_process_mapping, if it is known */
    struct site_run *sites;
    size_t run_count;
};

struct run_start {
    bool included;
    uint32_t first_rank;
    size_t world; /* among those of the message */
};

struct node_start {
    const char *proxy;
    long stdin_rank;
    struct run_start *runs; /* one for each of the prepare message's */
    size_t run_count;
    struct world_layout *worlds;
    size_t world_count;
};

/* It replaces the one that the ranks started with. */
struct node_proxy {
    const char *proxy;
};

/* Send it to every rank. */
struct node_signal {
    int number;
};

/* End every rank, with this signal and after `grace` seconds SIGKILL; then finish. */
struct node_stop {
    int number;
    double grace;
};

/* The answer to GET /files/turn. */
struct node_turn {
    bool keep;
};

/* From a helper, which also sends the job's event_mpi and event_exit, without names. After an
 * event_fail with a time of grace, it was told to end, as by a scheduler: it gives its ranks that
 * long, and then finishes as usual if it is let. */

struct node_problem {
    size_t subjob;
    int code;
    const char *message;
};

struct node_ready {
    const char *host;
    struct node_problem *problems;
    size_t problem_count;
    struct strv mpis;
    struct index *outputs; /* the files that it will send */
    size_t output_count;
};

/* For the user, when the job ends. */
struct node_note {
    const char *message;
};

/* In both directions. */

/* Every second. Once a helper is `finished`, nothing of the job is left on its node; its beats go
 * on until the manager has taken the output too, at its reader's pace, and ends the stream. */
struct node_beat {
    bool finished;
};

/* With `complete`: upward, all the node's ranks of that world are in the fence, which may be their
 * `last`; downward, all ranks are, and `round_trip` is the longest between sites. */
struct node_fence {
    uint32_t world; /* its first rank */
    json_t *puts;   /* see gram/fence_puts.h */
    bool complete, last;
    long round_trip;
};

extern const struct schema node_config_schema, node_program_schema, node_prepare_schema,
    world_layout_schema, node_start_schema, node_proxy_schema, node_signal_schema, node_stop_schema,
    node_ready_schema, node_note_schema, node_beat_schema, node_fence_schema, node_turn_schema;

#endif
