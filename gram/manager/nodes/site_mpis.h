/* Which MPI each of the site's sub-jobs has, as the helpers say. */
#ifndef GRAM_MANAGER_NODES_SITE_MPIS_H
#define GRAM_MANAGER_NODES_SITE_MPIS_H

#include "protocol/event.h"

/* All zeros is the empty list. */
struct site_mpis {
    struct subjob_mpi *items;
    size_t count;
};

/* Add a copy, unless the list has its equal. */
void site_mpis_add(struct site_mpis *list, const struct subjob_mpi *mpi);

void site_mpis_clear(struct site_mpis *list);

/* The same for what they have for a carried job. */
struct site_carriers {
    struct node_carrier *items;
    size_t count;
};

void site_carriers_add(struct site_carriers *list, const struct node_carrier *carrier);
void site_carriers_clear(struct site_carriers *list);

#endif
