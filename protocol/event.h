/* What members of a job tell each other. An event is a JSON object with a "type", a Lamport
 * "clock", and the members listed here. Types that a member does not know are ignored. */
#ifndef PROTOCOL_EVENT_H
#define PROTOCOL_EVENT_H

#include "common/error.h"

#include <jansson.h>
#include <stdbool.h>

/* Of submissions, and so of all that follows one. Both ends must have the same. */
enum { PROTOCOL_VERSION = 1 };

/* What a site that was reached through ssh writes before it speaks HTTP/2. */
#define PROTOCOL_GREETING "\ngridagent is here\n"

/* From a site that was reached through ssh: others can try to link to it at "host" and "port". */
#define EVENT_ADDRESS "address"
/* From a site: it can start. "name"; "nodes", their names; "placement", runs of ranks as
 * [sub-job, node, count], in rank order within each sub-job; in a dry run "mpis", whose keys say
 * which MPI each program would use; "workdirs", by sub-job; perhaps a "note" on a dry run. */
#define EVENT_READY "ready"
/* From a site: its scheduler has the job as "scheduler_id". While that is queued, "waiting_for"
 * says what for. The one with the highest "serial" holds. */
#define EVENT_WAITING "waiting"
/* From anyone: the loose "subjob" cannot take part, because "why". */
#define EVENT_WITHDRAW "withdraw"
/* From the launcher: start. "left_out" lists sub-jobs. */
#define EVENT_RELEASE "release"
/* From a site: a rank of the world that starts at rank "world" has begun MPI. */
#define EVENT_MPI "mpi"
/* From a site: "puts", as key, value, key, value. With "complete", all its ranks of the shared
 * world are in their next fence, and its slowest link takes "round_trip" microseconds. */
#define EVENT_FENCE "fence"
/* From a site: "ranks" have ended on "node" of "site". Each has "rank", "world", "alone" (in its
 * world), "code", and where they apply "signal", "aborted", "finalized" and "stopped" (by us). */
#define EVENT_EXIT "exit"
/* From anyone: the job has failed, with "reason", "message" and "code"; perhaps because of another
 * "site", or because the site "lost" is out of reach. A cancellation may give the ranks a "signal"
 * and a "grace" time. After a "gentle" one the ranks run on. */
#define EVENT_FAIL "fail"
/* From the launcher: pass the signal "name" on to every rank. */
#define EVENT_SIGNAL "signal"
/* From a site: nothing of the job runs there any more. "notes" are for the user. "results" gives
 * the path of each file that waits for the launcher, by its position in protocol/files.h.
 * "output_size" is in bytes. "relays" says what it sent to other sites by way of other members, as
 * [site, bytes, [member...]]. */
#define EVENT_DONE "done"
/* From the launcher: it has all that it wants of the sites. With "keep", it could not store all,
 * and a later one will ask again. */
#define EVENT_COLLECTED "collected"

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

/* An event of `type`, with the members of `members` if that is not NULL; takes the reference. */
json_t *event_create(const char *type, json_t *members);

json_t *event_failure(enum failure_reason reason, int code, const char *format, ...) PRINTF_LIKE(3);

json_t *event_withdrawal(size_t subjob, const char *why);

bool event_is(const json_t *event, const char *type);

#endif
