/* Finding the address at which a node reaches its head. A login node has several, and its name
 * often leads to the public one, so all are tried at once. */
#ifndef GRAM_HOLDER_HEAD_SEARCH_H
#define GRAM_HOLDER_HEAD_SEARCH_H

#include "common/io/channel.h"
#include "gram/holder_protocol.h"

/* Called once. `channel` is the callee's, and `text` is the address; or `channel` is nullptr, and
 * `text` says why. */
typedef void head_search_handler(void *context, struct channel *channel, const char *text);

/* `config` must outlive the search. */
struct head_search *head_search_start(struct event_base *loop, const struct holder_config *config,
                                      head_search_handler *handler, void *context);
void head_search_destroy(struct head_search *search);

#endif
