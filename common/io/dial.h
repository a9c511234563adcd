/* Opening a TCP connection without blocking the loop, not even to look the name up. */
#ifndef COMMON_IO_DIAL_H
#define COMMON_IO_DIAL_H

#include "common/io/loop.h"

/* `fd` is a connected socket that now belongs to the callee, or -1, and then `why` says why. */
typedef void dial_handler(void *context, int fd, const char *why);

/* Try the host's addresses, starting on the next whenever one fails or is slow. Calls `handler`
 * once, from the loop. There is no time limit. The caller destroys the dial, before or after that
 * call. */
struct dial *dial_start(struct event_base *loop, const char *host, int port, dial_handler *handler,
                        void *context);

/* Accepts nullptr. */
void dial_destroy(struct dial *dial);

#endif
