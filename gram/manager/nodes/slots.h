/* The site's slots. A slot is a rank's number within the site, which it has before the release
 * gives it a rank number. */
#ifndef GRAM_MANAGER_NODES_SLOTS_H
#define GRAM_MANAGER_NODES_SLOTS_H

#include "gram/backend/allocation.h"
#include "gram/manager/nodes/fences.h"

/* `allocation` has been placed, and must outlive the result. */
struct slots *slots_create(struct site_job *job, const struct allocation *allocation);

/* How many sockets the gateway needs: one a slot, or none in a job that routes nothing. */
size_t slots_socket_count(const struct slots *slots);

/* Add the node's runs to the message that prepares it. */
void slots_list_runs(const struct slots *slots, size_t node, struct node_prepare *message);

/* Whether the node has the sub-job's first rank. */
bool slots_has_first_rank(const struct slots *slots, size_t node, size_t subjob);

/* Returns the gateway_start message. The job's ranking must be set. */
json_t *slots_start_gateway(const struct slots *slots);

/* Returns the message that starts a node. Also adds the node to `fences`. The job's ranking must be
 * set. */
json_t *slots_start_node(struct slots *slots, size_t node, const char *proxy,
                         struct fences *fences);

/* Returns the node_mode of a world that was undecided and is so no more, or nullptr if there is
 * none. Each is returned once. */
json_t *slots_decide_mode(struct slots *slots);

/* Accepts nullptr. */
void slots_destroy(struct slots *slots);

#endif
