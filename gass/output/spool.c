#include "gass/output/spool.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/output/output_record.h"
#include "gass/transfer/file_content.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum { TRIM_STEP = 64 << 20, STATUS_OUT_OF_RANGE = 416 };

struct spool_reader {
    struct spool *spool;
    struct channel *channel;
    uint64_t offset;
    bool observes;
    struct spool_reader *next;
};

struct spool {
    char *path;
    int fd;
    uint64_t start, read, size;
    /* Offsets at which an append began, about TRIM_STEP apart: a record starts at each. */
    uint64_t *marks;
    size_t mark_count, marks_used;
    bool paced, ended;
    struct spool_reader *readers;
    task_function *room;
    void *context;
};

static struct channel *remove_reader(struct spool_reader *reader)
{
    struct channel *channel = reader->channel;

    LL_DELETE(reader->spool->readers, reader);
    free(reader);
    return channel;
}

static void drop_reader(void *context)
{
    struct spool_reader *reader = context;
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

static void feed_reader(struct spool_reader *reader)
{
    struct spool *spool = reader->spool;

    if (reader->offset < spool->start
        || transfer_send(reader->channel, spool->fd, &reader->offset, spool->size) < 0) {
        channel_fail(reader->channel, "the output cannot be read");
        return;
    }
    if (!reader->observes && reader->offset > spool->read) {
        spool->read = reader->offset;
        trim(spool);
    }
    if (spool->ended && reader->offset >= spool->size)
        channel_close(remove_reader(reader));
}

static void feed_readers(struct spool *spool)
{
    struct spool_reader *reader, *following;

    LL_FOREACH_SAFE (spool->readers, reader, following)
        feed_reader(reader);
}

static void reader_writable(void *context)
{
    struct spool_reader *reader = context;
    struct spool *spool = reader->spool;

    feed_reader(reader);
    spool->room(spool->context);
}

static void add_reader(struct spool *spool, struct channel *channel, uint64_t offset, bool observes)
{
    static const struct channel_handlers handlers = {nullptr, reader_writable, drop_reader};
    struct spool_reader *reader = xcalloc(1, sizeof *reader);

    *reader = (struct spool_reader){
        .spool = spool, .channel = channel, .offset = offset, .observes = observes};
    LL_PREPEND(spool->readers, reader);
    channel_watch(channel, &handlers, reader);
    feed_reader(reader);
}

void spool_serve(struct spool *spool, struct channel *request)
{
    uint64_t offset = rest_query_number(request, "offset");
    struct error why;

    if (offset >= spool->start && offset <= spool->size) {
        rest_accept(request);
        add_reader(spool, request, offset, rest_query_number(request, "observe") != 0);
        return;
    }
    error_format(&why, "the site has the output from byte %ju to byte %ju", (uintmax_t)spool->start,
                 (uintmax_t)spool->size);
    rest_answer(request, STATUS_OUT_OF_RANGE,
                json_pack("{ss sI sI}", "error", why.text, "start", (json_int_t)spool->start,
                          "size", (json_int_t)spool->size));
}

enum spool_answer spool_check_answer(struct channel *request, uint64_t *start, struct error *err)
{
    json_t *body = nullptr;
    int result = http_status(request) == STATUS_OUT_OF_RANGE ? rest_take_answer(request, &body, err)
                                                             : rest_check_start(request, err);
    enum spool_answer answer = body ? SPOOL_GONE : SPOOL_FAILED;

    *start = (uint64_t)json_get_integer(body, "start");
    json_decref(body);
    if (result < 0)
        return answer;
    return result ? SPOOL_FLOWING : SPOOL_AWAITED;
}

bool spool_has_readers(const struct spool *spool)
{
    return spool->readers;
}

void spool_drop_readers(struct spool *spool)
{
    struct spool_reader *reader, *following;

    LL_FOREACH_SAFE (spool->readers, reader, following)
        if (!reader->observes)
            channel_destroy(remove_reader(reader));
}

bool spool_has_room(const struct spool *spool)
{
    const struct spool_reader *reader;

    LL_FOREACH (spool->readers, reader)
        if (spool->paced && !reader->observes && spool->size > reader->offset + SPOOL_LEAD)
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

uint64_t spool_size(const struct spool *spool)
{
    return spool->size;
}

/* Whether a few records in a row, or all that are left, start at `offset`. */
static bool is_record_boundary(const struct spool *spool, uint64_t offset)
{
    enum { RECORDS_CHECKED = 16 };
    char header[FRAME_HEADER_SIZE];

    for (int i = 0; i < RECORDS_CHECKED; i++) {
        if (pread(spool->fd, header, sizeof header, (off_t)offset) != sizeof header)
            break;
        struct frame record = frame_decode(header);
        if (!record.type || (record.type > OUTPUT_TRAFFIC && record.type < OUTPUT_TO_FILE)
            || record.size > FRAME_BODY_MAX)
            return false;
        offset += sizeof header + record.size;
    }
    return true;
}

/* Find the first record of a trimmed spool. Trimming leaves zeros up to that record, so the first
 * non-zero byte lies within its type field. */
static uint64_t find_start(const struct spool *spool)
{
    static char block[64 << 10];
    uint64_t at = (uint64_t)MAX(lseek(spool->fd, 0, SEEK_DATA), 0);

    for (ssize_t got; (got = pread(spool->fd, block, sizeof block, (off_t)at)) > 0;) {
        ssize_t zeros = 0;
        while (zeros < got && !block[zeros])
            zeros++;
        at += (uint64_t)zeros;
        if (zeros < got)
            break;
    }
    for (uint64_t start = at - MIN(at, sizeof(uint32_t) - 1); start <= at; start++)
        if (is_record_boundary(spool, start))
            return start;
    return spool->size;
}

struct spool *spool_open(const char *path, task_function *room, void *context, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0) {
        error_format(err, "cannot open %s: %m", path);
        return nullptr;
    }
    struct spool *spool = xcalloc(1, sizeof *spool);
    *spool = (struct spool){.path = xstrdup(path),
                            .fd = fd,
                            .size = (uint64_t)lseek(fd, 0, SEEK_END),
                            .paced = true,
                            .room = room,
                            .context = context};
    if (spool->size > SPOOL_LIMIT)
        spool->start = find_start(spool);
    return spool;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    for (struct spool_reader *reader = spool->readers, *next; reader; reader = next) {
        next = reader->next;
        channel_destroy(remove_reader(reader));
    }
    close(spool->fd);
    free(spool->marks);
    free(spool->path);
    free(spool);
}
