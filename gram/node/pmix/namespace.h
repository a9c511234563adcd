/* One MPI_COMM_WORLD as PMIx sees it: its nodes and their ranks. */
#ifndef GRAM_NODE_PMIX_NAMESPACE_H
#define GRAM_NODE_PMIX_NAMESPACE_H

#include "gram/node/pmix/library.h"

struct place {
    uint32_t node, appnum; /* `node` is its position in `nodes` */
    uint16_t local_rank;
};

struct namespace_node {
    char *name;
    pmix_rank_t *ranks;
    size_t rank_count;
};

struct namespace
{
    const char *name, *folder;
    uint32_t size;
    long helper; /* this node's number at its site */
    /* The rest is filled in by namespace_read(). */
    struct place *places; /* by rank */
    struct namespace_node *nodes;
    size_t node_count;
    const struct namespace_node *here;
};

/* This node's line for the first fence, to free. `ranks` are "RANK:APPNUM", and end in nullptr. */
char *namespace_describe_node(const struct namespace *world, char *const *ranks);

/* Read the lines of all nodes. Fails unless they hold every rank. */
int namespace_read(struct namespace *world, char *lines, struct error *err);

/* What PMIx_server_register_nspace() is to be told. It lasts as long as the process. */
struct attributes namespace_list_attributes(const struct namespace *world);

#endif
