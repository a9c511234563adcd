#include "gass/spool.h"

#include "common/memory.h"
#include "gass/transfer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum { TRIM_STEP = 64 << 20 };

struct reader {
    struct spool *spool;
    struct channel *channel;
    uint64_t offset;
    struct reader *next;
};

struct spool {
    char *path;
    int fd;
    uint64_t start, read, size;
    /* Offsets at which an append began, about TRIM_STEP apart: a record starts at each. */
    uint64_t *marks;
    size_t mark_count, marks_used;
    bool paced, ended;
    struct reader *readers;
    task_function *room;
    void *context;
};

static struct channel *remove_reader(struct reader *reader)
{
    struct channel *channel = reader->channel;

    LL_DELETE(reader->spool->readers, reader);
    free(reader);
    return channel;
}

static void drop_reader(void *context)
{
    struct reader *reader = context;
    struct spool *spool = reader->spool;

    channel_destroy(remove_reader(reader));
    spool->room(spool->context);
}

/* A job that prints without end to an attached reader must not fill the disk. */
static void trim(struct spool *spool)
{
    while (spool->marks_used < spool->mark_count
           && spool->marks[spool->marks_used] + SPOOL_LIMIT < spool->read) {
        spool->start = spool->marks[spool->marks_used++];
        fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)spool->start);
    }
}

static void feed_reader(struct reader *reader)
{
    struct spool *spool = reader->spool;

    if (reader->offset < spool->start
        || transfer_send(reader->channel, spool->fd, &reader->offset, spool->size) < 0) {
        channel_fail(reader->channel, "the output cannot be read");
        return;
    }
    if (reader->offset > spool->read) {
        spool->read = reader->offset;
        trim(spool);
    }
    if (spool->ended && reader->offset >= spool->size)
        channel_close(remove_reader(reader));
}

static void feed_readers(struct spool *spool)
{
    struct reader *reader, *following;

    LL_FOREACH_SAFE (spool->readers, reader, following)
        feed_reader(reader);
}

static void reader_writable(void *context)
{
    struct reader *reader = context;
    struct spool *spool = reader->spool;

    feed_reader(reader);
    spool->room(spool->context);
}

void spool_add_reader(struct spool *spool, struct channel *channel, uint64_t offset)
{
    static const struct channel_handlers handlers = {NULL, reader_writable, drop_reader};
    struct reader *reader = xcalloc(1, sizeof *reader);

    *reader = (struct reader){.spool = spool, .channel = channel, .offset = offset};
    LL_PREPEND(spool->readers, reader);
    channel_watch(channel, &handlers, reader);
    feed_reader(reader);
}

bool spool_has_readers(const struct spool *spool)
{
    return spool->readers;
}

void spool_drop_readers(struct spool *spool)
{
    for (struct reader *reader = spool->readers, *next; reader; reader = next) {
        next = reader->next;
        channel_destroy(remove_reader(reader));
    }
}

bool spool_has_room(const struct spool *spool)
{
    const struct reader *reader;

    LL_FOREACH (spool->readers, reader)
        if (spool->paced && spool->size > reader->offset + SPOOL_LEAD)
            return false;
    return spool->size < spool->read + SPOOL_LIMIT;
}

void spool_pace_writers(struct spool *spool, bool paced)
{
    if (paced == spool->paced)
        return;
    spool->paced = paced;
    spool->room(spool->context);
}

int spool_append(struct spool *spool, struct evbuffer *source, size_t size, struct error *err)
{
    for (size_t left = size; left;) {
        int wrote = evbuffer_write_atmost(source, spool->fd, (ssize_t)left);
        if (wrote <= 0) {
            error_format(err, "cannot write the output to %s: %m", spool->path);
            evbuffer_drain(source, left);
            (void)!ftruncate(spool->fd, (off_t)spool->size);
            return -1;
        }
        left -= (size_t)wrote;
    }
    if (spool->size >= (spool->mark_count + 1) * TRIM_STEP)
        *ARRAY_APPEND(spool->marks, spool->mark_count) = spool->size;
    spool->size += size;
    feed_readers(spool);
    return 0;
}

void spool_end(struct spool *spool)
{
    spool->ended = true;
    feed_readers(spool);
}

uint64_t spool_start(const struct spool *spool)
{
    return spool->start;
}

uint64_t spool_size(const struct spool *spool)
{
    return spool->size;
}

struct spool *spool_open(const char *path, task_function *room, void *context, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0) {
        error_format(err, "cannot open %s: %m", path);
        return NULL;
    }
    struct spool *spool = xcalloc(1, sizeof *spool);
    *spool = (struct spool){.path = xstrdup(path),
                            .fd = fd,
                            .size = (uint64_t)lseek(fd, 0, SEEK_END),
                            .paced = true,
                            .room = room,
                            .context = context};
    /* It was trimmed to within a block of here, and readers had got far past that. */
    if (spool->size > SPOOL_LIMIT && lseek(fd, 0, SEEK_DATA) > 0)
        spool->start = (uint64_t)lseek(fd, 0, SEEK_DATA) + TRIM_STEP;
    return spool;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    spool_drop_readers(spool);
    close(spool->fd);
    free(spool->marks);
    free(spool->path);
    free(spool);
}
