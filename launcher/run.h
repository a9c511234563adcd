/* What the parts of the coordinator share: one attempt to run the job. */
#ifndef LAUNCHER_RUN_H
#define LAUNCHER_RUN_H

#include "launcher/options.h"
#include "protocol/state.h"
#include "proxy/credential.h"
#include "rsl/contact.h"
#include "transport/overlay.h"
#include "transport/psk.h"

struct run {
    const struct options *options;
    struct job *job;
    struct event_base *loop;
    struct channel *front; /* NULL once the front end has gone */
    bool wants_output;
    double began; /* on the monotonic clock */

    struct plan plan;
    struct contact *contacts; /* by site */
    struct credential *credential;
    SSL_CTX *tls;
    char link_key[PSK_KEY_TEXT];

    struct overlay *overlay;
    struct job_state *state;
    struct site **sites;
    struct stdin_feed *stdin_feed;
    struct report *report;
    struct task *advancer;
};

/* Tell every member, ourselves included. Takes the reference. */
void run_emit(struct run *run, json_t *event);

/* A line for the user; one that only -v shows, with the time so far. */
void run_say(struct run *run, const char *format, ...) PRINTF_LIKE(2);
void run_trace(struct run *run, const char *format, ...) PRINTF_LIKE(2);

/* Send the front end a frame of text. */
void run_tell_front(struct run *run, uint32_t type, uint32_t number, const char *text);

/* Something has changed, so the job may be able to take its next step. */
void run_wake(struct run *run);

#endif
