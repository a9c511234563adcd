/* PMI barriers, from the site's nodes to the other sites and back. */
#ifndef GRAM_MANAGER_NODES_FENCES_H
#define GRAM_MANAGER_NODES_FENCES_H

#include "gram/manager/site_job.h"
#include "gram/node_protocol.h"

/* Send a message to the listed nodes. Takes the reference. */
typedef void fences_teller(void *context, const size_t *nodes, size_t count, json_t *message);

struct fences *fences_create(struct site_job *job, fences_teller *tell, void *context);

/* Make the fences of `world` wait for `node`, which has ranks in it. Call once for each world and
 * node, and for a carried world again with `at_site`, for the fences of this site's ranks alone. */
void fences_enrol(struct fences *fences, struct world world, bool at_site, size_t node);

/* Take a fence message from one of this site's nodes. */
void fences_enter(struct fences *fences, const struct node_fence *message);

/* Take a fence event from a site, which may be this one. */
void fences_hear(struct fences *fences, unsigned site, const struct event_fence *event);

void fences_destroy(struct fences *fences);

#endif
