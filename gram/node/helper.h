/* The node helper: it checks that the job's programs can run here, starts the node's ranks, serves
 * them PMI, and passes their output on. See gram/node_protocol.h. */
#ifndef GRAM_NODE_HELPER_H
#define GRAM_NODE_HELPER_H

#include "gram/node/node.h"

/* `node` must have its config and folder set. Signals may be blocked on entry. Returns the exit
 * status; the caller must then kill any descendants. */
int helper_run(struct node *node);

/* Raise the limit on descriptors, and fail if a helper of so many ranks would still run out. */
int helper_need_fds(size_t ranks, bool may_carry, struct error *err);

#endif
