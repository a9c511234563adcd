/* One attempt at the job, new or recovered: its parts, wired together. A job has more than one when
 * it turns to an alternative. Only this folder sees the whole. */
#ifndef LAUNCHER_COORDINATOR_ATTEMPT_H
#define LAUNCHER_COORDINATOR_ATTEMPT_H

#include "launcher/record/saved_job.h"
#include "launcher/site/site.h"
#include "transport/overlay/psk.h"

struct attempt {
    struct run run;
    struct stdin_feed *stdin_feed; /* the coordinator's */

    struct site_route *routes; /* by site */
    struct sign_on sign_on;
    char link_key[PSK_KEY_TEXT];
    json_t *keys; /* the launcher's, by site */
    struct local_sites *local_sites;

    struct site **sites; /* NULL if the job was refused here */
    struct sources *sources;
    struct target_list *targets; /* NULL if the job was recovered */
    struct downloads *downloads; /* NULL until every site has finished */
    struct report *report;

    double checked_in, detach_by; /* on the monotonic clock; 0 until they are known */
    bool stdin_is_sent, stdin_is_noted;
};

/* `lasting` has the coordinator's members of a run, and the record of a job that is to be resumed.
 */
struct attempt *attempt_create(const struct run *lasting, struct stdin_feed *stdin_feed);

/* Each gives the attempt its plan, state and report. They return true if it has sites too, and the
 * loop is to be run; otherwise the state already holds the job's failure. But if it is this host
 * that cannot recover the job, there is no failure, and the record says why. */
bool attempt_begin(struct attempt *attempt, const struct overlay_handlers *handlers, void *context);
bool attempt_resume(struct attempt *attempt, const struct saved_job *saved,
                    const struct overlay_handlers *handlers, void *context);

/* Once every site has finished: go on with the outputs. Returns true when that is over. */
bool attempt_bring_outputs(struct attempt *attempt);

/* The sites get what is waiting to be sent when the loop next runs. */
void attempt_destroy(struct attempt *attempt);

#endif
