/* The memory that the helper shares with the rank library: see transport/gateway/rank_contract.h.
 *
 * Each _create() function returns nullptr with errno set on failure, and otherwise sets `*fd`,
 * which the caller closes once the ranks have it. */
#ifndef GRAM_NODE_RANK_PAGES_H
#define GRAM_NODE_RANK_PAGES_H

#include "gram/node_protocol.h"
#include "transport/gateway/rank_contract.h"

#include <jansson.h>

struct rank_layout *layout_create(const struct world_layout *world,
                                  const struct node_prepare *orders, int *fd);
void layout_destroy(struct rank_layout *layout, uint32_t world_size);

struct rank_page *page_create(uint32_t rank, uint32_t world_size, int *fd);
void page_destroy(struct rank_page *page, uint32_t world_size);

/* The rank's traffic counts, for an output record, with ranks counted from `world_first`. nullptr
 * if it sent nothing. */
json_t *page_list_traffic(const struct rank_page *page, uint32_t world_first, uint32_t world_size);

#endif
