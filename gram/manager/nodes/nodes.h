/* The manager's side of its node helpers: see gram/node_protocol.h.
 * Whatever goes wrong with a node fails the job, through the manager. */
#ifndef GRAM_MANAGER_NODES_NODES_H
#define GRAM_MANAGER_NODES_NODES_H

#include "gass/output/spool.h"
#include "gram/manager/site_job.h"
#include "gram/node_protocol.h"
#include "transport/overlay/overlay.h"

struct nodes_handlers {
    /* Fill in a sub-job's program, or return false if it was refused. It is borrowed, but for the
     * array of `files`, which is then ours to free. */
    bool (*describe)(void *context, size_t subjob, bool has_first_rank,
                     struct node_program *program);
    void (*ready)(void *context, size_t node, const struct node_ready *message);
    /* For the user, when the job ends. */
    void (*note)(void *context, const char *node, const char *text);
    /* Whether the node has no ranks any more, and needs time for their files. */
    bool (*is_sending_files)(void *context, size_t node);
    /* Output records on their way to the spool, of which it may take some. */
    void (*divert_output)(void *context, struct evbuffer *records);
    /* Take the connection of a helper on this host, which needs no authentication. */
    void (*local_helper)(void *context, struct channel *connection);
};

struct nodes *nodes_create(struct site_job *job, struct overlay *overlay, struct spool *output,
                           const struct nodes_handlers *handlers, void *context);

/* The steps of a job, in order. Each is taken once, but stopping, which may come at any point and
 * be repeated. */
void nodes_launch(struct nodes *nodes, int port);
void nodes_prepare(struct nodes *nodes, time_t stamp);
bool nodes_are_ready(const struct nodes *nodes);
void nodes_start(struct nodes *nodes, const char *proxy);
void nodes_stop(struct nodes *nodes);

/* When they are stopped, send the ranks this signal, and give them this long before killing them.
 */
void nodes_allow_grace(struct nodes *nodes, int signal, double seconds);

/* The site's own events pass here. One that tells of a failure which a scheduler may have caused is
 * taken, as are those that follow it, and emitted once the back end has said what it knows. */
bool nodes_hold_back(struct nodes *nodes, json_t *event);
bool nodes_hold_a_failure(const struct nodes *nodes);

/* No rank runs any more, and all output is in the spool. */
bool nodes_have_finished(const struct nodes *nodes);
bool nodes_one_has_finished(const struct nodes *nodes, size_t node);

size_t nodes_count(const struct nodes *nodes);
const char *nodes_name(const struct nodes *nodes, size_t node);

/* The back end's commands have ended too. */
bool nodes_are_released(const struct nodes *nodes);

/* Lend the event the nodes, the placement and any note. */
void nodes_describe(const struct nodes *nodes, struct event_ready *ready);

/* Take a helper's requests, and the gateway's end of a slot's socket. */
void nodes_connect_control(struct nodes *nodes, size_t index, struct channel *stream);
void nodes_connect_output(struct nodes *nodes, size_t index, struct channel *stream);
void nodes_connect_slot(struct nodes *nodes, size_t slot, int socket);

void nodes_hear_fence(struct nodes *nodes, unsigned site, const struct event_fence *event);
void nodes_renew_proxy(struct nodes *nodes, const char *proxy);
void nodes_signal(struct nodes *nodes, int signal);

/* The spool may have room again. */
void nodes_resume_output(struct nodes *nodes);

/* Call once a second. */
void nodes_tick(struct nodes *nodes);

void nodes_destroy(struct nodes *nodes);

#endif
