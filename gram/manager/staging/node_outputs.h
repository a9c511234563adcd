/* Bringing outputs to the head from nodes that do not share its files.
 *
 * Such nodes may share files with each other, so they go in step: none sends while another's ranks
 * may still write, and none tidies up while another may still read. */
#ifndef GRAM_MANAGER_STAGING_NODE_OUTPUTS_H
#define GRAM_MANAGER_STAGING_NODE_OUTPUTS_H

#include "gram/manager/staging/staged_files.h"

struct node_outputs *node_outputs_create(struct staged_files *staging);

/* Files that change on the head from now on are the job's, and no node's file may replace them. */
void node_outputs_begin(struct node_outputs *node_outputs);

/* The node will send the outputs that it lists. */
void node_outputs_expect(struct node_outputs *node_outputs, size_t node,
                         const struct node_ready *ready);

/* Take a node's GET /files/turn, for node_outputs_review() to answer. */
void node_outputs_hold(struct node_outputs *node_outputs, struct channel *stream);

/* Take a node's PUT /files, which brings an output. */
void node_outputs_receive(struct node_outputs *node_outputs, struct channel *stream);

/* Let the waiting nodes go on, if no other is still at work. */
void node_outputs_review(struct node_outputs *node_outputs);

/* Whether the node has ever asked for its turn. */
bool node_outputs_has_node(const struct node_outputs *node_outputs, size_t node);

/* Call once the nodes have finished. Reports each output that a node did not send. */
void node_outputs_end(struct node_outputs *node_outputs);

void node_outputs_destroy(struct node_outputs *node_outputs);

#endif
