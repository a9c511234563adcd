/* The memory that the helper shares with the rank library: see transport/gateway/rank_contract.h.
 * Also the shared memory that the ranks' MPI leaves behind.
 *
 * Each function that makes some returns NULL with errno set on failure, and otherwise sets `*fd`,
 * which the caller closes once the ranks have it. */
#ifndef GRAM_NODE_PAGES_H
#define GRAM_NODE_PAGES_H

#include "gram/node_protocol.h"
#include "transport/gateway/rank_contract.h"

#include <jansson.h>
#include <time.h>

struct rank_layout *layout_create(const struct world_layout *world,
                                  const struct node_prepare *orders, int *fd);
void layout_destroy(struct rank_layout *layout, uint32_t world_size);

struct rank_page *page_create(uint32_t rank, uint32_t world_size, int *fd);
void page_destroy(struct rank_page *page, uint32_t world_size);

/* What the rank sent, for an output record, with ranks counted from `world_first`. NULL if nothing.
 */
json_t *page_list_traffic(const struct rank_page *page, uint32_t world_first, uint32_t world_size);

/* The value of RANK_LEFTOVERS_VARIABLE for the helper whose own folder this is. To free. */
char *leftovers_prefix(const char *node_folder);

/* Remove the files that the ranks of that helper marked. None of them may be running. */
void leftovers_remove_files(const char *node_folder);

/* Remove the System V segments without a key that the rank's MPI process made from `since` on, and
 * that nobody uses, unless it ended MPI. */
void leftovers_remove_segments(const struct rank_page *page, time_t since);

#endif
