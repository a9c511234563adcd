/* The manager's side of its node helpers: see gram/node_protocol.h.
 * Whatever goes wrong with a node fails the job, through the manager. */
#ifndef GRAM_MANAGER_NODES_NODES_H
#define GRAM_MANAGER_NODES_NODES_H

#include "gass/output/spool.h"
#include "gram/manager/site_job.h"
#include "gram/node_protocol.h"

struct nodes_handlers {
    /* Fill in a sub-job's program, or return false if the sub-job was refused. The caller frees the
     * `files` array, and only borrows the rest. */
    bool (*describe)(void *context, size_t subjob, bool has_first_rank,
                     struct node_program *program);
    void (*ready)(void *context, size_t node, const struct node_ready *message);
    /* Keep a note to show the user when the job ends. */
    void (*note)(void *context, const char *node, const char *text);
    /* True if the node's ranks have ended and it needs time to send their files. */
    bool (*is_sending_files)(void *context, size_t node);
    /* Sees output records before the spool does, and may remove some. */
    void (*divert_output)(void *context, struct evbuffer *records);
    /* Take our end of a socket that a helper on this host inherits, for the gateway. `slot` may be
     * GATEWAY_LOCAL_HELPER. */
    void (*local_socket)(void *context, uint32_t slot, int socket);
    /* Send the gateway a message, taking the reference. */
    void (*tell_gateway)(void *context, json_t *message);
};

struct nodes *nodes_create(struct site_job *job, struct spool *output,
                           const struct nodes_handlers *handlers, void *context);

/* The steps of a job, in order. Each is taken once, except nodes_stop(), which may come at any
 * point and be repeated. */
void nodes_launch(struct nodes *nodes, int port);
void nodes_prepare(struct nodes *nodes, time_t stamp);
bool nodes_are_ready(const struct nodes *nodes);
void nodes_start(struct nodes *nodes, const char *proxy);
void nodes_stop(struct nodes *nodes);

/* After the start: tell the nodes of each mode that the job's state has come to decide. */
void nodes_announce_modes(struct nodes *nodes);

/* Seconds for which nodes that are ready may wait for the release; 0 for no limit. */
double nodes_barrier_limit(const struct nodes *nodes);

/* Call after each step of the job, and whenever its state may have changed. */
void nodes_review(struct nodes *nodes);

/* Set the signal with which nodes_stop() ends the ranks, and how long they have until SIGKILL. */
void nodes_allow_grace(struct nodes *nodes, int signal, double seconds);

/* Offer each event that the site is about to emit. Returns true if it is held back, to be emitted
 * once the back end has said whether the scheduler caused a failure. */
bool nodes_hold_back(struct nodes *nodes, json_t *event);

/* True while a failure is held back in that way. */
bool nodes_hold_a_failure(const struct nodes *nodes);

/* True once no rank runs and all output is in the spool: on every node, or on one. */
bool nodes_have_finished(const struct nodes *nodes);
bool nodes_one_has_finished(const struct nodes *nodes, size_t node);

size_t nodes_count(const struct nodes *nodes);
const char *nodes_name(const struct nodes *nodes, size_t node);

/* True if none of the back end's commands is running. */
bool nodes_are_released(const struct nodes *nodes);

/* Fill in the event's nodes, placement, note and MPIs. The event only borrows them. */
void nodes_describe(const struct nodes *nodes, struct event_ready *ready);

/* Give the event the MPIs that the ranks used. */
void nodes_conclude(struct nodes *nodes, struct event_done *done);

/* Take the control request or the output request of node `index`'s helper. */
void nodes_connect_control(struct nodes *nodes, size_t index, struct channel *stream);
void nodes_connect_output(struct nodes *nodes, size_t index, struct channel *stream);

/* Take the request of a holder: see gram/holder_protocol.h. */
void nodes_connect_holder(struct nodes *nodes, size_t serial, struct channel *stream);

void nodes_hear_fence(struct nodes *nodes, unsigned site, const struct event_fence *event);
void nodes_renew_proxy(struct nodes *nodes, const char *proxy);
void nodes_signal(struct nodes *nodes, int signal);
void nodes_warn(struct nodes *nodes, int signal);

/* Call when the spool may have room again, to go on reading the helpers' output. */
void nodes_resume_output(struct nodes *nodes);

/* Call once a second. */
void nodes_tick(struct nodes *nodes);

void nodes_destroy(struct nodes *nodes);

#endif
