/* Fences among the PMIx servers of a world's nodes, through their helpers. */
#ifndef GRAM_NODE_PMIX_EXCHANGE_H
#define GRAM_NODE_PMIX_EXCHANGE_H

#include "common/util/error.h"

#include <stddef.h>

/* Takes `data`, from malloc: what all nodes brought, one node after another in any order, and then
 * a zero byte that `size` does not count. */
typedef void exchange_handler(void *context, char *data, size_t size);

/* Send the helper a line (gram/node/pmi/pmix_lines.h). Any thread may call it. */
void exchange_tell(const char *format, ...) PRINTF_LIKE(1);

/* Bring `data` to the next fence, as node number `node`. Any thread may call it. Returns false if
 * the last fence has not ended. */
bool exchange_enter(long node, const char *data, size_t size, exchange_handler *handler,
                    void *context);

/* Wait for a fence to end, and call its handler. Returns false when the helper has gone. */
bool exchange_serve(void);

#endif
