/* A file's content on a channel. */
#ifndef GASS_TRANSFER_H
#define GASS_TRANSFER_H

#include "common/channel.h"
#include "gass/digest.h"

#include <sys/types.h>

/* Append from `fd`, starting at `*offset` and advancing it, while the channel has room and `end`
 * is not reached. Returns 0, or -1 with errno set; a file that ends too soon is ENODATA. */
int transfer_send(struct channel *channel, int fd, uint64_t *offset, uint64_t end);

/* Take over `channel` and `fd`: send the file's first `size` bytes, and close both. */
void transfer_serve(struct channel *channel, int fd, uint64_t size);

/* A file that appears at its path whole and verified, or not at all. */
struct incoming;

/* Returns NULL with `err` set on failure. */
struct incoming *incoming_create(const char *path, mode_t mode, const struct digest *digest,
                                 uint64_t size, struct error *err);

/* Take the channel's input. Returns 1 once it has ended and the file is in place, 0 while more is
 * to come, and -1 with `err` set. */
int incoming_take(struct incoming *incoming, struct channel *channel, struct error *err);

/* Removes what was received, unless it was complete. Accepts NULL. */
void incoming_destroy(struct incoming *incoming);

#endif
