/* What the parts of the coordinator share: one attempt to run the job. */
#ifndef LAUNCHER_RUN_RUN_H
#define LAUNCHER_RUN_RUN_H

#include "launcher/cli/options.h"
#include "launcher/site/sites_conf.h"
#include "protocol/state.h"
#include "proxy/credential.h"
#include "transport/overlay/overlay.h"
#include "transport/overlay/psk.h"

struct run {
    const struct options *options;
    struct job *job;
    struct event_base *loop;
    struct channel *front; /* NULL once the front end has gone */
    bool wants_output, front_is_stopped;
    bool front_lacks_output;  /* some of what it was to print */
    bool user_cancelled;      /* which need not be the job's first failure */
    double began, checked_in; /* on the monotonic clock */

    struct plan plan;
    struct site_route *routes; /* by site */
    struct credential *credential;
    SSL_CTX *tls;
    struct error sign_on_failure; /* why a run that was recovered has neither */
    char link_key[PSK_KEY_TEXT];
    json_t *keys; /* the launcher's, by site */
    struct local_sites *local_sites;

    struct job_record *record; /* may be NULL */
    int journal;
    /* recovered from the record; and some site has not yet said what happened meanwhile. */
    bool is_resumed, is_catching_up;
    bool has_old_record; /* of format 1 */
    /* The record has the job's result already, and we are here for what is missing. */
    bool is_completing;
    json_t *earlier;        /* the status that the last coordinator left, or NULL */
    json_t *missing, *lost; /* messages, by key */

    struct overlay *overlay;
    struct job_state *state;
    struct site **sites;
    struct sources *sources;
    struct target_list *targets; /* NULL if the job was recovered */
    struct downloads *downloads; /* NULL until every site has finished */
    struct stdin_feed *stdin_feed;
    struct report *report;
    struct task *advancer, *publisher;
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

/* Send the front end a frame of text. */
void run_tell_front(struct run *run, uint32_t type, uint32_t number, const char *text);

/* Something has changed, so the job may be able to take its next step. */
void run_wake(struct run *run);

/* The same, and the job's record should soon say so. */
void run_note_change(struct run *run);

bool run_is_cancelled(const struct run *run);

/* An array of what the sites have to tell the user at the end. */
json_t *run_list_notes(const struct run *run);

#endif
