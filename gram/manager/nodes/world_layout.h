/* Describing an MPI_COMM_WORLD to the nodes that have ranks in it. */
#ifndef GRAM_MANAGER_NODES_WORLD_LAYOUT_H
#define GRAM_MANAGER_NODES_WORLD_LAYOUT_H

#include "gram/node_protocol.h"
#include "protocol/ranking.h"
#include "protocol/state.h"

/* The world's layout, for the start message. Free it with CLEAR(). Every site gives the same
 * description of the same world. */
struct world_layout world_describe(const struct job_state *state, const struct ranking *ranking,
                                   struct world world);

/* The mapping of the world's ranks at `site` alone, as world_format_mapping() gives it. */
char *world_map_site(const struct job_state *state, const struct ranking *ranking,
                     struct world world, unsigned site);

/* MPICH's PMI_process_mapping for ranks on these nodes, which are numbered in the order of their
 * first ranks. To free; nullptr if it would be longer than MPICH reads. */
char *world_format_mapping(const uint32_t *node_of, uint32_t size);

#endif
