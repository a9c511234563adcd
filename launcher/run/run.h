/* The state of one attempt at a job that the coordinator's parts share, and the functions by which
 * they report. The parts themselves are in launcher/coordinator/attempt.h. */
#ifndef LAUNCHER_RUN_RUN_H
#define LAUNCHER_RUN_RUN_H

#include "launcher/cli/options.h"
#include "launcher/run/front_link.h"
#include "protocol/state.h"
#include "transport/overlay/overlay.h"

/* The descriptors that a coordinator needs. Each site has a connection and a file. */
enum { COORDINATOR_FDS = 32, COORDINATOR_FDS_PER_SITE = 2 };

struct run {
    /* These belong to the coordinator, and outlast the attempt. */
    const struct options *options;
    struct job *job;
    struct event_base *loop;
    struct front_link *front;
    struct task *advancer;
    json_t *earlier_attempts; /* an array, as the report has it */

    struct plan plan;
    struct job_state *state;
    struct overlay *overlay; /* nullptr if the job was refused here */
    json_t *missing, *lost;  /* messages, by key */

    struct job_record *record; /* may be nullptr */
    int journal;
    struct task *publisher; /* writes the record's status */
    /* `is_resumed`: the job was recovered from its record. `is_catching_up`: some site has yet to
     * say what happened meanwhile. */
    bool is_resumed, is_catching_up;
    bool has_old_record; /* of format 1 */
    /* The job has ended already, and this run only fetches what is missing. */
    bool is_completing;
    json_t *earlier; /* the status that the last coordinator left, or nullptr */
};

/* Broadcast an event to every member, ourselves included. Takes the reference. */
void run_emit(struct run *run, json_t *event);

/* Show the user a line. */
void run_say(struct run *run, const char *format, ...) PRINTF_LIKE(2);

/* Show a line only with -v, after the time so far. */
void run_trace(struct run *run, const char *format, ...) PRINTF_LIKE(2);

/* Report something that this host could not store, but the sites still have. It never fails the
 * job, and the user hears only once of each `key`. */
void run_report_missing(struct run *run, const char *key, const char *why);

/* Withdraw that report: it has been stored after all. */
void run_clear_missing(struct run *run, const char *key);

/* Like run_report_missing(), for something that is gone for good. */
void run_report_loss(struct run *run, const char *key, const char *why);

/* Exit if another coordinator has taken the job over. Call before writing anything that a
 * replacement coordinator also writes. */
void run_check_claim(const struct run *run);

/* Whether a later coordinator could get what is missing. */
bool run_can_be_completed(const struct run *run);

/* Add an event to the journal for later coordinators, but tell no member. Takes the reference. */
void run_remember(struct run *run, json_t *event);
enum { RUN_ORIGIN_PRIVATE = 1 << 30 };

/* An event for run_remember(): stdin has ended, and the site has all `size` bytes of it. The site
 * may not have been sent the end yet. */
struct private_stdin {
    uint64_t size;
};
extern const struct schema private_stdin_schema;

/* Call when something has changed, so that the coordinator tries the job's next step. */
void run_wake(struct run *run);

/* Like run_wake(), and also update the job's record soon. */
void run_note_change(struct run *run);

bool run_is_cancelled(const struct run *run);

#endif
