/* What a job's manager and its node helpers say to each other. Both are at the same site, and of
 * the same version.
 *
 * A helper reads a struct node_config as JSON on stdin. It connects to the
 * manager, through the agent's port or on descriptor 3, and is an HTTP/2 client there:
 *
 *   POST /nodes/N/control   messages in both directions, each a frame with a MESSAGE()
 *   POST /nodes/N/output    its ranks' output records (gass/output/output_record.h)
 *   GET  /stdin             if it has the rank that reads stdin
 *
 * Files that the node does not share with its head travel as in gass/transfer/file_stream.h:
 *
 *   GET  /files?file=K          an input, by its position in protocol/files.h
 *   POST /files/library         the library of a struct library_request (gass/cache/piece.h)
 *   PUT  /files?node=N&file=K   an output
 *   GET  /files/turn?node=N     a barrier among the nodes. A helper waits here before it sends its
 *                               outputs, and again before it removes them (see struct node_turn)
 *
 * Until the release gives out rank numbers, a rank is known by its slot: its number within the
 * site. If the job routes MPI traffic, the helper also connects each slot to the gateway. */
#ifndef GRAM_NODE_PROTOCOL_H
#define GRAM_NODE_PROTOCOL_H

#include "protocol/event.h"

#define NODE_PROGRAM "gridrun-node"

/* The sockets that a helper on the head inherits: one to the manager, and then one to the gateway
 * for each slot. */
enum { NODE_MANAGER_FD = 3, NODE_FIRST_GATEWAY_FD };

struct node_config {
    const char *version, *job, *key;
    long node;                 /* the node's number */
    const char *node_variable; /* if set, the variable to read that number from */
    double lease;
    const char *run_folder, *temporary_folder;
    bool scheduled;
    bool local; /* the helper inherits its sockets, and ignores `port` and the head's address */
    int port;
    const char *head, *head_variable; /* the address, or a variable that starts with it */
    struct strv environment;          /* to set, as "NAME=value", and to unset, as "NAME" */
};

/* Messages from the manager to a helper. */

struct node_file {
    size_t index; /* this and `role` are as in protocol/files.h */
    int role;
    const char *path;
    const char *marker; /* a node that sees this file shares `path` with the head */
    json_t *filter;     /* see job_file_filter() */
    bool is_checkpoint;
};

/* A sub-job, with its variables filled in. */
struct node_program {
    size_t subjob;
    long appnum, cpus_per_rank;
    /* GPUs, memory and CPU time for each rank; 0 where the helper has nothing to enforce. */
    long gpus;
    uint64_t memory;
    double cpu_time;
    const char *executable; /* nullptr if it is among the files */
    const char *directory, *setup, *bind_to;
    const char *own_folder, *scratch; /* folders that the node creates if it lacks them */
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
    unsigned attempt;
    /* For when the scheduler ends the job: the plan's signal or 0, plan_respite() and plan_grace().
     */
    int warning;
    double respite, grace;
    bool delegates, routes, route_tcp, native_collectives;
    bool must_carry;
    bool inspects_mpi; /* the job's mode is still to be chosen, or the user wants to know */
    long stamp;        /* see gass/transfer/unpacker.h */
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
    int mode;                 /* enum mpi_mode; MPI_MODE_AUTO until a node_mode comes */
    const char *site_mapping; /* unless direct, the mapping of this site's ranks alone */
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
    const char *carrier; /* as in struct event_release */
};

/* The mode of a world that started undecided. */
struct node_mode {
    uint32_t world; /* its first rank */
    bool carried;
};

/* A renewed proxy, which replaces the one that the ranks started with. */
struct node_proxy {
    const char *proxy;
};

/* Send this signal to every rank. */
struct node_signal {
    int number;
    bool is_warning; /* ranks get only one of those */
};

/* End every rank, with this signal and after `grace` seconds SIGKILL; then finish. */
struct node_stop {
    int number;
    double grace;
    double respite; /* the signal comes no sooner than this after a warning */
};

/* The answer to GET /files/turn. With `keep`, the node must not remove its outputs. */
struct node_turn {
    bool keep;
};

/* Messages from a helper to the manager. A helper also sends event_mpi, event_loaded, event_exit
 * (with the site's and node's names empty), event_warning, event_unsaved and event_fail. An
 * event_fail with a grace time means that the helper was told to end, as by a scheduler. It gives
 * its ranks that long, and then finishes as usual unless it is killed first. */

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
    struct subjob_mpi *libraries; /* this and `carriers` are as in struct event_ready */
    size_t library_count;
    struct node_carrier *carriers;
    size_t carrier_count;
};

/* The MPI with which a rank of this sub-job is starting. */
struct node_library {
    size_t subjob;
    const char *name;
};

/* A note that the user is shown when the job ends. */
struct node_note {
    const char *message;
};

/* Messages in both directions. */

/* The heartbeat, sent every second. `finished` means that nothing of the job is left on the
 * helper's node. The helper goes on beating until the manager has read all its output, which a slow
 * reader can delay, and has ended the stream. */
struct node_beat {
    bool finished;
    /* From the gateway, which beats for the manager: how many bytes a second the site can send, or
     * 0 if no limit is known. */
    uint64_t wan_rate;
};

/* Part of a fence. From a helper, `complete` means that all the node's ranks of that world have
 * entered it, and `last` that it is MPI's final one. From the manager, `complete` means that all
 * the world's ranks have entered, and `round_trip` is the longest round trip between sites. */
struct node_fence {
    uint32_t world; /* its first rank */
    json_t *puts;   /* see gram/fence_puts.h */
    bool complete, last;
    long round_trip;
    bool at_site; /* of a carried world's ranks at this site, and not of the whole world */
};

extern const struct schema node_config_schema, node_program_schema, node_prepare_schema,
    world_layout_schema, node_start_schema, node_proxy_schema, node_signal_schema, node_stop_schema,
    node_ready_schema, node_note_schema, node_beat_schema, node_fence_schema, node_turn_schema,
    node_library_schema, node_mode_schema;

#endif
