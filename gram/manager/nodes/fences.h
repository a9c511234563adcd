/* PMI barriers, from the site's nodes to the other sites and back. */
#ifndef GRAM_MANAGER_NODES_FENCES_H
#define GRAM_MANAGER_NODES_FENCES_H

#include "gram/manager/site_job.h"

struct fences *fences_create(struct manager *manager);

/* The node has ranks of this world, so each of its fences waits for the node. Call once a pair. */
void fences_enrol(struct fences *fences, struct world world, size_t node);

/* A fence message from one of our nodes; a fence event from a site, which may be ours. */
void fences_enter(struct fences *fences, const json_t *message);
void fences_hear(struct fences *fences, unsigned site, const json_t *event);

void fences_destroy(struct fences *fences);

#endif
