#include "gass/transfer.h"

#include "common/file.h"
#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Just under a power of two, which is what libevent allocates. */
enum { BLOCK_SIZE = (256 << 10) - 128 };

struct incoming {
    char *path, *partial_path;
    int fd;
    struct digest digest;
    uint64_t missing;
    EVP_MD_CTX *hasher;
};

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

struct served_file {
    struct channel *channel;
    int fd;
    uint64_t offset, size;
};

static void continue_serving(void *context)
{
    struct served_file *file = context;

    if (file->channel->failure
        || transfer_send(file->channel, file->fd, &file->offset, file->size) < 0)
        channel_destroy(file->channel);
    else if (file->offset == file->size)
        channel_close(file->channel);
    else
        return;
    close(file->fd);
    free(file);
}

void transfer_serve(struct channel *channel, int fd, uint64_t size)
{
    static const struct channel_handlers handlers = {continue_serving, continue_serving,
                                                     continue_serving};
    struct served_file *file = xcalloc(1, sizeof *file);

    *file = (struct served_file){channel, fd, 0, size};
    channel_watch(channel, &handlers, file);
}

struct incoming *incoming_create(const char *path, mode_t mode, const struct digest *digest,
                                 uint64_t size, struct error *err)
{
    struct incoming *incoming = xcalloc(1, sizeof *incoming);

    *incoming = (struct incoming){.path = xstrdup(path),
                                  .partial_path = xasprintf("%s.partial-XXXXXX", path),
                                  .digest = *digest,
                                  .missing = size,
                                  .hasher = digest_start()};
    incoming->fd = mkostemp(incoming->partial_path, O_CLOEXEC);
    if (incoming->fd < 0 || fchmod(incoming->fd, mode) < 0) {
        error_format(err, "cannot write %s: %m", path);
        incoming_destroy(incoming);
        return NULL;
    }
    return incoming;
}

static int finish(struct incoming *incoming, struct error *err)
{
    if (incoming->missing
        || strcmp(digest_finish(incoming->hasher).text, incoming->digest.text) != 0)
        return error_set(err, "its content changed while it was being sent; run the job again");
    int closed = close(incoming->fd);
    incoming->fd = -1;
    if (closed == 0 && rename(incoming->partial_path, incoming->path) == 0)
        return 1;
    error_format(err, "cannot write %s: %m", incoming->path);
    unlink(incoming->partial_path);
    return -1;
}

int incoming_take(struct incoming *incoming, struct channel *channel, struct error *err)
{
    if (evbuffer_get_length(channel->input) > incoming->missing)
        return error_set(err, "it is larger than it was said to be");
    for (size_t size; (size = evbuffer_get_contiguous_space(channel->input)) > 0;) {
        const void *block = evbuffer_pullup(channel->input, (ssize_t)size);
        EVP_DigestUpdate(incoming->hasher, block, size);
        if (file_write_all(incoming->fd, block, size) < 0)
            return error_set(err, "cannot write %s: %m", incoming->path);
        incoming->missing -= size;
        evbuffer_drain(channel->input, size);
    }
    if (channel->input_ended)
        return finish(incoming, err);
    return channel->failure ? error_set(err, "%s", channel->failure) : 0;
}

void incoming_destroy(struct incoming *incoming)
{
    if (!incoming)
        return;
    if (incoming->fd >= 0) {
        close(incoming->fd);
        unlink(incoming->partial_path);
    }
    EVP_MD_CTX_free(incoming->hasher);
    free(incoming->partial_path);
    free(incoming->path);
    free(incoming);
}
