/* What a job's manager and its node helpers say to each other. They are of one site and one
 * version.
 *
 * A helper reads a briefing on stdin: "version", "job", "key", "node", "lease", "run_folder",
 * "temporary_folder", "scheduled", "shares", "environment", perhaps a "node_variable" to take
 * "node" from, and either "local" or "port" with "head" or "head_variable". It connects to the
 * manager, through the agent's port or on descriptor 3, and is an HTTP/2 client there:
 *
 *   POST /nodes/N/control   messages in both directions, each a frame of JSON with a "type"
 *   POST /nodes/N/output    its ranks' output records (gass/output.h)
 *   GET  /stdin             if it has the rank that reads stdin
 *
 * For files that it does not share with its head, each as gass/courier.h sends it:
 *
 *   GET  /files?file=K          an input, by its position in protocol/files.h
 *   POST /files/library         the library "name" for the program of "subjob"
 *   PUT  /files?node=N&file=K   an output
 *   GET  /files/turn?node=N     answered when no node is at work: before outputs are sent, and
 *                               again before they are removed, which "keep" forbids
 *
 * Ranks are numbered within the site, as slots, until the release gives them their ranks. In a job
 * that routes, the helper also connects each slot to the gateway. */
#ifndef GRAM_NODE_PROTOCOL_H
#define GRAM_NODE_PROTOCOL_H

#define NODE_PROGRAM "gridrun-node"

/* A local helper's first descriptors: the manager, and then the gateway, once for each slot. */
enum { NODE_MANAGER_FD = 3, NODE_FIRST_GATEWAY_FD };

/* To a helper. */

/* "job_id", "site", "site_index", "delegates", "routes", "route_tcp", "native_collectives",
 * "environment", "stamp" (gass/unpacker.h); "programs" (gram/manager/staging/site_subjobs.h);
 * "runs", as [sub-job, first slot, count]. */
#define NODE_PREPARE "prepare"
/* "proxy", "stdin_rank"; "runs", each now [first rank, world], or null if it is left out;
 * "worlds", each with "first", "size", "routed", "mapping" if it is known, and "sites" as
 * [site, count, LAN] runs. */
#define NODE_START "start"
/* "proxy": it replaces the one that the ranks started with. */
#define NODE_PROXY "proxy"
/* "number": send it to every rank. */
#define NODE_SIGNAL "signal"
/* End every rank, with the signal "number" and after "grace" seconds SIGKILL; then finish. */
#define NODE_STOP "stop"

/* From a helper. */

/* "host"; "problems", each with "subjob", "code" and "message"; "mpis", as in the job's event;
 * "outputs", the positions of those that it will send. */
#define NODE_READY "ready"
/* "message": for the user, when the job ends. */
#define NODE_NOTE "note"
/* "reason", "code", "message". With "grace", the helper was told to end, as by a scheduler: it
 * gives its ranks that many seconds, and then finishes as usual if it is let. */
#define NODE_FAIL "fail"
/* These two have the members of the job's events of the same name. */
#define NODE_MPI "mpi"
#define NODE_EXIT "exit"
/* Nothing of the job is left on the node. Beats go on until the manager has taken the output too,
 * at its reader's pace, and ends the stream. */
#define NODE_FINISHED "finished"

/* In both directions. */

/* "world", by its first rank, and "puts". With "complete": upward, all the node's ranks of that
 * world are in the fence, which may be their "last"; downward, all ranks are, and "round_trip" is
 * the longest between sites. */
#define NODE_FENCE "fence"
/* Every second. */
#define NODE_BEAT "beat"

#endif
