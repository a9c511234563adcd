#include "gass/transfer/file_content.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

/* Just under a power of two, which is what libevent allocates. */
enum { BLOCK_SIZE = (256 << 10) - 128 };

int transfer_send(struct channel *channel, int fd, uint64_t *offset, uint64_t end)
{
    while (*offset < end && channel_has_room(channel)) {
        size_t wanted = MIN(end - *offset, BLOCK_SIZE);
        struct evbuffer_iovec space;
        if (evbuffer_reserve_space(channel->output, (ssize_t)wanted, &space, 1) != 1)
            return -1;
        ssize_t got = pread(fd, space.iov_base, wanted, (off_t)*offset);
        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            return -1;
        space.iov_len = (size_t)got;
        evbuffer_commit_space(channel->output, &space, 1);
        *offset += (uint64_t)got;
    }
    return 0;
}
