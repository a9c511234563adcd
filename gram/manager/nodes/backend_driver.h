/* The manager's side of its back end: getting the job's nodes, starting a helper on each, holding
 * the job to the time that it asked for, and giving the nodes back. */
#ifndef GRAM_MANAGER_NODES_BACKEND_DRIVER_H
#define GRAM_MANAGER_NODES_BACKEND_DRIVER_H

#include "common/io/channel.h"
#include "gram/backend/allocation.h"
#include "gram/manager/site_job.h"

struct driver_handlers {
    /* The allocation has its nodes, so driver_start_helpers() may be called. */
    void (*placed)(void *context);
    /* The helper of this node, or of ALLOCATION_ALL_NODES, is not running. */
    void (*lost)(void *context, long node, const char *why);
    /* The job has failed, and its helpers must stop. */
    task_function *stop;
    /* Take the manager's end of a local helper's socket. Position 0 is the helper's own connection,
     * and position N + 1 is slot N's socket to the gateway. */
    void (*local_socket)(void *context, size_t position, int socket);
};

/* `allocation` is empty, and must outlive the driver. */
struct backend_driver *driver_create(struct site_job *job, struct allocation *allocation,
                                     const struct driver_handlers *handlers, void *context);

/* Ask for nodes, whose helpers will connect to `port`. At once or later, either the `placed`
 * handler is called or the site's sub-jobs are refused. */
void driver_begin(struct backend_driver *driver, int port);

/* The job's state may have changed: see alignment_review(). */
void driver_review(struct backend_driver *driver, bool is_staged);

void driver_connect_holder(struct backend_driver *driver, size_t serial, struct channel *stream);

/* How long the site held its nodes before the ranks started, or has held them so far. */
double driver_idle_seconds(const struct backend_driver *driver);

/* Start the helpers. `slot_count` ranks need a socket to the gateway. A failure refuses the
 * sub-jobs. */
void driver_start_helpers(struct backend_driver *driver, size_t slot_count);

/* The ranks have started, so their time limits begin to run. */
void driver_note_start(struct backend_driver *driver);

/* Returns true if it has taken the event, to emit once the back end has said whether the scheduler
 * caused a failure. It takes a failure, and the exits and endings that follow one. That way the
 * user hears why the scheduler ended the job, and not just that ranks were killed. */
bool driver_holds_back(struct backend_driver *driver, json_t *event);

/* Whether a failure is being held back in that way. */
bool driver_is_inquiring(const struct backend_driver *driver);

/* Give the nodes back, once no rank runs. May be repeated. */
void driver_release(struct backend_driver *driver);

void driver_destroy(struct backend_driver *driver);

#endif
