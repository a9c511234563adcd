/* The manager's side of its node helpers: see gram/node_protocol.h.
 * Whatever goes wrong with a node fails the job, through the manager. */
#ifndef GRAM_MANAGER_NODES_NODES_H
#define GRAM_MANAGER_NODES_NODES_H

#include "gram/manager/site_job.h"

struct nodes *nodes_create(struct manager *manager);

/* The steps of a job, in order. Each is taken once, but stopping, which may come at any point and
 * be repeated. */
void nodes_launch(struct nodes *nodes);
void nodes_prepare(struct nodes *nodes);
bool nodes_are_ready(const struct nodes *nodes);
void nodes_start(struct nodes *nodes);
void nodes_stop(struct nodes *nodes);

/* When they are stopped, send the ranks this signal, and give them this long before killing them.
 */
void nodes_allow_grace(struct nodes *nodes, int signal, double seconds);

/* The allocation has its nodes. Returns their slots, or NULL if the job no longer wants them. */
struct slots *nodes_take_placement(struct nodes *nodes);

/* The back end says that the helper of this node, or of ALLOCATION_ALL_NODES, is not running. */
void nodes_lose(struct nodes *nodes, long index, const char *why);

/* No rank runs any more, and all output is in the spool. */
bool nodes_have_finished(const struct nodes *nodes);
bool nodes_one_has_finished(const struct nodes *nodes, size_t node);

size_t nodes_count(const struct nodes *nodes);
const char *nodes_name(const struct nodes *nodes, size_t node);

/* The back end's commands have ended too. */
bool nodes_are_released(const struct nodes *nodes);

/* "nodes" and "placement" for the ready event. */
json_t *nodes_describe(const struct nodes *nodes);

/* Take a helper's requests, and the gateway's end of a slot's socket. */
void nodes_connect_control(struct nodes *nodes, size_t index, struct channel *stream);
void nodes_connect_output(struct nodes *nodes, size_t index, struct channel *stream);
void nodes_connect_slot(struct nodes *nodes, size_t slot, int socket);

/* Send a message to the listed nodes. Takes the reference. */
void nodes_tell(struct nodes *nodes, const size_t *which, size_t count, json_t *message);
void nodes_tell_all(struct nodes *nodes, json_t *message);

void nodes_signal(struct nodes *nodes, int signal);

/* The spool may have room again. */
void nodes_resume_output(struct nodes *nodes);

/* Call once a second. */
void nodes_tick(struct nodes *nodes);

void nodes_destroy(struct nodes *nodes);

#endif
