/* One MPI_COMM_WORLD as this node serves it: its layout, its PMI server, and its fences. */
#ifndef GRAM_NODE_PMI_WORLD_H
#define GRAM_NODE_PMI_WORLD_H

#include "gram/node/node.h"
#include "gram/node/pmi/pmi1.h"

struct node_world {
    struct node *node;
    uint32_t first, size;
    bool routed, is_last_fence;
    long local_size, local_started;
    struct rank_layout *layout; /* NULL, and the job failed, if it could not be made */
    int layout_fd;
    struct pmi_handlers handlers;
    struct pmi_server *pmi;
};

/* `world` must not move afterwards.
 * `aborted` is called with the context of the PMI client. */
void node_world_init(struct node_world *world, struct node *node,
                     const struct world_layout *description, void (*aborted)(void *rank, int code));

/* A fence message from the manager, which may be for another world. */
void node_world_hear(struct node_world *world, const struct node_fence *message);

void node_world_clear(struct node_world *world);

#endif
