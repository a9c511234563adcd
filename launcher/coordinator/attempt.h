/* One attempt at the job, new or recovered: its parts, wired together. Trying an RSL alternative
 * makes another attempt. Only code in this folder uses this struct. */
#ifndef LAUNCHER_COORDINATOR_ATTEMPT_H
#define LAUNCHER_COORDINATOR_ATTEMPT_H

#include "launcher/record/saved_job.h"
#include "launcher/site/site.h"
#include "transport/overlay/psk.h"

struct attempt {
    struct run run;
    struct stdin_feed *stdin_feed; /* borrowed from the coordinator */

    struct site_route *routes; /* by site */
    struct sign_on sign_on;
    char link_key[PSK_KEY_TEXT];
    json_t *keys; /* the launcher key of each site */
    struct local_sites *local_sites;

    struct site **sites; /* nullptr if the job was refused here */
    struct sources *sources;
    struct target_list *targets; /* nullptr if the job was recovered */
    struct downloads *downloads; /* nullptr until every site has finished */
    struct report *report;

    double checked_in, detach_by; /* on the monotonic clock; 0 until they are known */
    bool stdin_is_sent, stdin_is_noted;
};

/* `lasting` gives the members of the run that outlast an attempt, and a recovered job's record. */
struct attempt *attempt_create(const struct run *lasting, struct stdin_feed *stdin_feed);

/* Set up a new job's plan, state, report and sites. Returns true if the loop is to be run;
 * otherwise the state already holds the job's failure. */
bool attempt_begin(struct attempt *attempt, const struct overlay_handlers *handlers, void *context);

/* The same for a recovered job. If it is this host that cannot recover the job, it returns false
 * with no failure in the state, and the record says why. */
bool attempt_resume(struct attempt *attempt, const struct saved_job *saved,
                    const struct overlay_handlers *handlers, void *context);

/* Advance the download of outputs. Call once every site has finished. Returns true when done. */
bool attempt_bring_outputs(struct attempt *attempt);

/* Data that is still queued for the sites is sent when the loop next runs. */
void attempt_destroy(struct attempt *attempt);

#endif
