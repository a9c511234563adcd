/* The facts of one attempt at a job, which the coordinator's parts share, and how a part reports.
 * No part can be reached from here: launcher/coordinator/attempt.h has them. */
#ifndef LAUNCHER_RUN_RUN_H
#define LAUNCHER_RUN_RUN_H

#include "launcher/cli/options.h"
#include "launcher/run/front_link.h"
#include "protocol/state.h"
#include "transport/overlay/overlay.h"

/* The descriptors that a coordinator needs. Each site has a connection and a file. */
enum { COORDINATOR_FDS = 32, COORDINATOR_FDS_PER_SITE = 2 };

struct run {
    /* The coordinator's, which outlast the attempt. */
    const struct options *options;
    struct job *job;
    struct event_base *loop;
    struct front_link *front;
    struct task *advancer;

    struct plan plan;
    struct job_state *state;
    struct overlay *overlay; /* NULL if the job was refused here */
    json_t *missing, *lost;  /* messages, by key */

    struct job_record *record; /* may be NULL */
    int journal;
    struct task *publisher; /* writes the record's status */
    /* Recovered from the record; and some site has not yet said what happened meanwhile. */
    bool is_resumed, is_catching_up;
    bool has_old_record; /* of format 1 */
    /* The record has the job's result already, and we are here for what is missing. */
    bool is_completing;
    json_t *earlier; /* the status that the last coordinator left, or NULL */
};

/* Tell every member, ourselves included. Takes the reference. */
void run_emit(struct run *run, json_t *event);

/* A line for the user; one that only -v shows, with the time so far. */
void run_say(struct run *run, const char *format, ...) PRINTF_LIKE(2);
void run_trace(struct run *run, const char *format, ...) PRINTF_LIKE(2);

/* Trouble on this host, which never fails a job. Something could not be stored, but can be had
 * again from the sites; that is mended; something is gone for good. The user hears once of each
 * `key`. */
void run_report_missing(struct run *run, const char *key, const char *why);
void run_clear_missing(struct run *run, const char *key);
void run_report_loss(struct run *run, const char *key, const char *why);

/* Exit if another coordinator has taken the job over. Call it before writing what that one does. */
void run_check_claim(const struct run *run);

/* Whether a later coordinator could get what is missing. */
bool run_can_be_completed(const struct run *run);

/* Keep a fact for later coordinators, but tell no member. Takes the reference. */
void run_remember(struct run *run, json_t *event);
enum { RUN_ORIGIN_PRIVATE = 1 << 30 };

/* Such a fact: the site has all of stdin, or has yet to be sent an empty one. */
struct private_stdin {
    uint64_t size;
};
extern const struct schema private_stdin_schema;

/* Something has changed, so the job may be able to take its next step. */
void run_wake(struct run *run);

/* The same, and the job's record should soon say so. */
void run_note_change(struct run *run);

bool run_is_cancelled(const struct run *run);

#endif
