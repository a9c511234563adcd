/* The site's ranks before and after they have numbers, and their sockets to the gateway. */
#ifndef GRAM_MANAGER_NODES_SLOTS_H
#define GRAM_MANAGER_NODES_SLOTS_H

#include "gram/backend/allocation.h"
#include "gram/manager/site_job.h"

/* `allocation` has been placed, and must outlive them. */
struct slots *slots_create(struct manager *manager, const struct allocation *allocation);

/* How many sockets the gateway needs: one a slot, or none in a job that routes nothing. */
size_t slots_socket_count(const struct slots *slots);

/* Take the gateway's end of a slot's socket. */
void slots_connect(struct slots *slots, size_t slot, int socket);
bool slots_are_connected(const struct slots *slots);

/* The message that prepares a node. */
json_t *slots_prepare_message(const struct slots *slots, size_t node);

/* The message that starts a node. Also gives its ranks to the gateway and the fences.
 * The manager's ranking must be set. */
json_t *slots_start_node(struct slots *slots, size_t node);

/* Accepts NULL. */
void slots_destroy(struct slots *slots);

#endif
