/* One attempt at the job, new or recovered: its parts, wired together. A retry makes another
 * attempt under the same id, and trying an RSL alternative one under a new id. Only code in this
 * folder uses this struct. */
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
    double began;                 /* since the epoch */
    bool stdin_is_sent, stdin_is_noted;
    bool has_spoilt_checkpoint; /* an incomplete one could not be set aside */
    bool awaits_proxy;          /* the next attempt does, for the reason in `sign_on` */
};

/* `lasting` gives the members of the run that outlast an attempt, and a recovered job's record. */
struct attempt *attempt_create(const struct run *lasting, struct stdin_feed *stdin_feed);

/* Set up a new job's plan, state, report and sites. Returns true if the loop is to be run;
 * otherwise the state already holds the job's failure. */
bool attempt_begin(struct attempt *attempt, const struct overlay_handlers *handlers, void *context);

/* What an attempt leaves to the next. Each member is a reference. */
struct handover {
    json_t *plan;  /* the next attempt's */
    json_t *times; /* the job's "submitted" and "started" */
    json_t *lost;  /* as in struct run */
};

/* The same for a retry, which takes the references. The attempt has the job's record, if any. */
bool attempt_begin_again(struct attempt *attempt, struct handover handover,
                         const struct overlay_handlers *handlers, void *context);

/* The same for a recovered job. If it is this host that cannot recover the job, it returns false
 * with no failure in the state, and the record says why. */
bool attempt_resume(struct attempt *attempt, const struct saved_job *saved,
                    const struct overlay_handlers *handlers, void *context);

/* Advance the download of outputs. Call once every site has finished. Returns true when done. */
bool attempt_bring_outputs(struct attempt *attempt);

/* Call when the attempt has ended for good: see checkpoints_settle(). */
void attempt_settle_checkpoints(struct attempt *attempt);

/* Data that is still queued for the sites is sent when the loop next runs. */
void attempt_destroy(struct attempt *attempt);

#endif
