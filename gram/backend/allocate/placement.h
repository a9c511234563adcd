/* Placing a site's ranks on nodes of known sizes. */
#ifndef GRAM_BACKEND_ALLOCATE_PLACEMENT_H
#define GRAM_BACKEND_ALLOCATE_PLACEMENT_H

#include "gram/backend/allocation.h"

enum slot_kind { SLOT_IS_CPU, SLOT_IS_RANK };

/* The most ranks that the sub-job wants on one node, or 0 if it does not say. */
long placement_ranks_per_node(const struct subjob *subjob);

/* Sub-jobs fill the nodes in order. A sub-job with a node count is spread evenly over that many. A
 * sub-job's limit on ranks per node also counts other sub-jobs' ranks on its nodes. The nodes that
 * get ranks are added to the allocation. */
int placement_fill(struct allocation *allocation, const struct service_node *nodes,
                   size_t node_count, enum slot_kind kind, struct error *err);

#endif
