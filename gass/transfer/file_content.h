/* A file's content on a channel. */
#ifndef GASS_TRANSFER_FILE_CONTENT_H
#define GASS_TRANSFER_FILE_CONTENT_H

#include "common/io/channel.h"

/* Append from `fd`, starting at `*offset` and advancing it, while the channel has room and `end`
 * is not reached. Returns 0, or -1 with errno set; a file that ends too soon is ENODATA. */
int transfer_send(struct channel *channel, int fd, uint64_t *offset, uint64_t end);

#endif
