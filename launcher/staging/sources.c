#include "launcher/staging/sources.h"

#include "common/io/frame.h"
#include "common/io/time_slice.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/filter.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

/* Compressed pieces are kept for the other sites in a nameless file, up to this size. */
static const uint64_t SPILL_MAX = 1ULL << 30;

/* If compressing takes more than this share of the time, the network is faster than zstd is. */
static const double PACKING_SHARE = 0.6, PACKING_HEAD_START = 0.1;

struct piece {
    struct piece_name name;
    uint32_t content_size;
    uint64_t offset;
    bool tried;           /* compression has been tried */
    uint32_t packed_size; /* 0 unless it is in the spill file */
    uint64_t packed_at;
};

struct upload_source {
    struct sources *sources;
    char *key; /* its path and filter */
    struct archive *archive;
    struct piece *pieces;
    size_t count, last_asked;
    uint64_t hashed;
    bool is_asked_for, has_ended, is_told;
    char *failure;
    struct upload_source *next_to_read;
    UT_hash_handle hh;
};

struct sources {
    struct upload_source *by_path, *to_read, **last_to_read;
    struct task *reader, **listeners;
    size_t listener_count;
    uint64_t activity;
    char *block;

    bool may_compress;
    int spill;
    uint64_t spill_size;
    double first_packed_at, time_packing;
};

/* Returns 1 at the source's end, 0 if there is more, or -1. */
static int read_further(struct upload_source *source, struct error *err)
{
    int scanned = archive_scan(source->archive, err);
    char *block = source->sources->block;

    if (scanned <= 0)
        return scanned;
    size_t size = archive_cut(source->archive, source->hashed) - source->hashed;
    ssize_t content_size = archive_read(source->archive, source->hashed, block, size, err);
    if (content_size < 0)
        return -1;
    *ARRAY_APPEND(source->pieces, source->count) =
        (struct piece){.name = piece_name_of(block, size),
                       .content_size = (uint32_t)content_size,
                       .offset = source->hashed};
    source->hashed += size;
    return source->hashed == archive_size(source->archive);
}

static void read_next(struct sources *sources)
{
    struct upload_source *source = sources->to_read;
    struct error err;
    int result = read_further(source, &err);

    if (result < 0)
        source->failure = xstrdup(err.text);
    source->has_ended = result != 0;
    /* A site may turn out to need no more of it. */
    enum { PIECES_AHEAD_MAX = 128 };
    source->is_asked_for =
        source->has_ended || source->count <= source->last_asked + PIECES_AHEAD_MAX;
    if (!source->has_ended && source->is_asked_for)
        return;
    if (!(sources->to_read = source->next_to_read))
        sources->last_to_read = &sources->to_read;
    source->next_to_read = nullptr;
}

/* Hash for a whole time slice before waking the uploads, or each piece would cost a packet. */
static void read_sources(void *context)
{
    struct sources *sources = context;

    for (double until = time_slice_begin(); sources->to_read && time_slice_lasts(until);)
        read_next(sources);
    sources->activity++;
    if (sources->to_read)
        time_slice_continue(sources->reader);
    for (size_t i = 0; i < sources->listener_count; i++)
        task_soon(sources->listeners[i]);
}

struct upload_source *sources_open(struct sources *sources, const char *path, const json_t *filter,
                                   struct error *err)
{
    char *key = filter_key(path, filter);
    struct upload_source *source;

    HASH_FIND_STR(sources->by_path, key, source);
    struct archive *archive =
        source ? nullptr : archive_open(path, (struct baseline){.filter = filter}, err);
    if (!archive) {
        free(key);
        return source;
    }
    source = xcalloc(1, sizeof *source);
    *source = (struct upload_source){.sources = sources, .key = key, .archive = archive};
    HASH_ADD_KEYPTR(hh, sources->by_path, key, strlen(key), source);
    return source;
}

struct archive *source_archive(const struct upload_source *source)
{
    return source->archive;
}

bool source_is_news(struct upload_source *source)
{
    bool is_news = !source->is_told;

    source->is_told = true;
    return is_news;
}

int source_name_piece(struct upload_source *source, size_t piece, struct piece_name *name,
                      struct error *err)
{
    struct sources *sources = source->sources;

    source->last_asked = piece > source->last_asked ? piece : source->last_asked;
    if (!source->is_asked_for) {
        source->is_asked_for = true;
        *sources->last_to_read = source;
        sources->last_to_read = &source->next_to_read;
        time_slice_continue(sources->reader);
    }
    if (source->failure)
        return error_set(err, "%s", source->failure);
    if (piece >= source->count)
        return source->has_ended ? SOURCE_ENDED : 0;
    *name = source->pieces[piece].name;
    return 1;
}

static bool has_time_to_pack(struct sources *sources)
{
    if (!sources->first_packed_at)
        sources->first_packed_at = time_monotonic();
    return sources->time_packing
           < PACKING_HEAD_START + PACKING_SHARE * (time_monotonic() - sources->first_packed_at);
}

static bool spill(struct sources *sources, struct piece *piece, const char *packed, size_t size)
{
    if (sources->spill < 0 && sources->listener_count > 1)
        sources->spill =
            open(folder_for_temporaries(), O_RDWR | O_TMPFILE | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (sources->spill_size + size > SPILL_MAX
        || pwrite(sources->spill, packed, size, (off_t)sources->spill_size) != (ssize_t)size)
        return false;
    piece->packed_at = sources->spill_size;
    piece->packed_size = (uint32_t)size;
    sources->spill_size += size;
    return true;
}

/* Replace the piece at `bytes` with its compressed form, if that pays. Returns its size. */
static size_t pack(struct sources *sources, struct piece *piece, char *bytes)
{
    if (!sources->may_compress || piece->tried || !has_time_to_pack(sources))
        return piece->name.size;
    double began = time_monotonic();
    size_t size = piece_pack(bytes, piece->name.size, sources->block);
    sources->time_packing += time_monotonic() - began;
    piece->tried = !size || spill(sources, piece, sources->block, size);
    memcpy(bytes, sources->block, size);
    return size ? size : piece->name.size;
}

ssize_t source_put_piece(struct upload_source *source, size_t index, uint32_t number,
                         struct evbuffer *output, struct error *err)
{
    struct piece *piece = &source->pieces[index];
    size_t size = piece->packed_size;
    struct evbuffer_iovec space;

    if (evbuffer_reserve_space(output, FRAME_HEADER_SIZE + (size ? size : piece->name.size), &space,
                               1)
        != 1)
        xcheck(nullptr);
    char *bytes = (char *)space.iov_base + FRAME_HEADER_SIZE;
    if (size
        && pread(source->sources->spill, bytes, size, (off_t)piece->packed_at) != (ssize_t)size)
        return error_set(err, "cannot read a temporary file: %m");
    if (!size && archive_read(source->archive, piece->offset, bytes, piece->name.size, err) < 0)
        return -1;
    if (!size)
        size = pack(source->sources, piece, bytes);
    frame_encode((struct frame){PIECE_DATA, number, (uint32_t)size}, space.iov_base);
    space.iov_len = FRAME_HEADER_SIZE + size;
    evbuffer_commit_space(output, &space, 1);
    return piece->content_size;
}

void sources_notify(struct sources *sources, struct task *task)
{
    *ARRAY_APPEND(sources->listeners, sources->listener_count) = task;
}

uint64_t sources_activity(const struct sources *sources)
{
    return sources->activity;
}

struct sources *sources_create(struct event_base *loop, bool may_compress)
{
    struct sources *sources = xcalloc(1, sizeof *sources);

    *sources = (struct sources){.last_to_read = &sources->to_read,
                                .reader = task_create(loop, read_sources, sources),
                                .block = xcheck(malloc(PIECE_MAX)),
                                .may_compress = may_compress,
                                .spill = -1};
    return sources;
}

void sources_destroy(struct sources *sources)
{
    if (!sources)
        return;
    struct upload_source *source = sources->by_path;
    HASH_CLEAR(hh, sources->by_path);
    for (struct upload_source *following; source; source = following) {
        following = source->hh.next;
        archive_destroy(source->archive);
        free(source->pieces);
        free(source->failure);
        free(source->key);
        free(source);
    }
    if (sources->spill >= 0)
        close(sources->spill);
    task_destroy(sources->reader);
    free(sources->listeners);
    free(sources->block);
    free(sources);
}
