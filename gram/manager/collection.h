/* Bringing outputs to the head from nodes that do not share its files.
 *
 * Such nodes may share files with each other, so they go in step: none sends while another's ranks
 * may still write, and none tidies up while another may still read. */
#ifndef GRAM_MANAGER_COLLECTION_H
#define GRAM_MANAGER_COLLECTION_H

#include "gram/manager/staging_context.h"

struct collection *collection_create(struct staging *staging);

/* Files that change on the head from now on are the job's, and no node's file may replace them. */
void collection_begin(struct collection *collection);

/* The node will send these `outputs`, an array of their positions, which may be NULL. */
void collection_expect(struct collection *collection, size_t node, const json_t *outputs);

/* Take a node's request for its turn, or one that brings a file. */
void collection_hold(struct collection *collection, struct channel *stream);
void collection_receive(struct collection *collection, struct channel *stream);

/* Let the waiting nodes go on, if no other is still at work. */
void collection_review(struct collection *collection);

/* Whether the node has ever asked for its turn. */
bool collection_has_node(const struct collection *collection, size_t node);

/* The nodes have finished: name each output that one of them did not send. */
void collection_end(struct collection *collection);

void collection_destroy(struct collection *collection);

#endif
