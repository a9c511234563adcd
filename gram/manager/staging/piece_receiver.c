#include "gram/manager/staging/piece_receiver.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/cache/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* When the cache has lost one piece it has probably lost more, so this many are looked at again. */
enum { LOOK_AHEAD = 64, TRIM_EVERY = 256 << 20 };

enum piece_state { IN_CACHE, WANTED, ARRIVED };

struct listed_step {
    struct step step;
    enum piece_state state;
};

struct piece_receiver {
    struct site_job *job;
    const struct piece_receiver_handlers *handlers;
    void *context;
    char *cache;
    struct channel *stream;
    size_t steps_heard; /* on that request */
    struct listed_step *steps;
    size_t count, current;
    json_t *coming; /* digests already asked for; a later step with one finds it in the cache */
    char *sent, *unpacked;
    uint64_t added;
    bool is_short_of_room; /* and so adds nothing more to the cache */
};

/* Pieces wait here, out of reach of eviction, until they are verified. To free. */
static char *arrival_path(const struct piece_receiver *pieces, size_t number)
{
    const struct site_job *job = pieces->job;

    /* They must be on the cache's file system. */
    return job->config->cache
               ? xasprintf("%s/" CACHE_ARRIVAL "%s-%zu", pieces->cache, job->name.text, number)
               : xasprintf("%s/piece-%zu", job->run_folder, number);
}

struct evbuffer *piece_receiver_to_launcher(const struct piece_receiver *pieces)
{
    return pieces->stream ? pieces->stream->output : nullptr;
}

static void tell(struct piece_receiver *pieces, enum piece_frame type, size_t number)
{
    if (pieces->stream)
        frame_put(piece_receiver_to_launcher(pieces), (struct frame){type, (uint32_t)number, 0},
                  nullptr);
}

static void want(struct piece_receiver *pieces, size_t number)
{
    pieces->steps[number].state = WANTED;
    tell(pieces, PIECE_WANT, number);
}

static bool is_lacking(const struct piece_receiver *pieces, size_t number)
{
    const struct listed_step *listed = &pieces->steps[number];

    return listed->step.type == PIECE_OFFER && listed->state == IN_CACHE
           && pieces->handlers->is_needed(pieces->context, listed->step.file)
           && !cache_has(pieces->cache, &listed->step.name);
}

static int take_step(struct piece_receiver *pieces, struct frame frame)
{
    struct step step = {.type = frame.type, .file = frame.number};
    const char *digest = (const char *)step.name.digest;
    size_t number = pieces->steps_heard++;

    if (!piece_take_name(pieces->stream->input, frame.size, &step.name)
        || (step.type == PIECE_OFFER && (step.name.size == 0 || step.name.size > PIECE_MAX)))
        return -1;
    if (number < pieces->count) {
        if (number >= pieces->current && pieces->steps[number].state == WANTED)
            want(pieces, number);
        return 0;
    }
    ARRAY_APPEND(pieces->steps, pieces->count)->step = step;
    if (!json_object_getn(pieces->coming, digest, PIECE_DIGEST_SIZE)
        && is_lacking(pieces, number)) {
        json_object_setn_new_nocheck(pieces->coming, digest, PIECE_DIGEST_SIZE, json_true());
        want(pieces, number);
    }
    return 0;
}

static int create_arrival(const struct piece_receiver *pieces, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0 && errno == ENOENT && folder_create(pieces->cache, S_IRWXU, &(struct error){}) == 0)
        return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return fd;
}

static int write_arrival(int fd, struct evbuffer *input, size_t size)
{
    int wrote = fd;

    while (wrote >= 0 && size && (wrote = evbuffer_write_atmost(input, fd, (ssize_t)size)) >= 0)
        size -= (size_t)wrote;
    int saved_errno = errno;
    evbuffer_drain(input, size);
    if (fd >= 0 && close(fd) < 0)
        return -1;
    errno = saved_errno;
    return wrote < 0 ? -1 : 0;
}

/* Returns whether a write that has just failed is worth another try. */
static bool make_room(struct piece_receiver *pieces)
{
    int failure = errno;

    if ((failure != ENOSPC && failure != EDQUOT) || pieces->is_short_of_room)
        return false;
    pieces->is_short_of_room = cache_give_way(pieces->cache);
    errno = failure;
    return pieces->is_short_of_room;
}

static int take_piece(struct piece_receiver *pieces, struct frame frame)
{
    if (frame.number >= pieces->count || frame.size > pieces->steps[frame.number].step.name.size)
        return -1;
    tell(pieces, PIECE_GOT, frame.number);
    if (pieces->steps[frame.number].state != WANTED || frame.number < pieces->current)
        return evbuffer_drain(pieces->stream->input, frame.size);
    char *path = arrival_path(pieces, frame.number);
    if (write_arrival(create_arrival(pieces, path), pieces->stream->input, frame.size) == 0)
        pieces->steps[frame.number].state = ARRIVED;
    else if (make_room(pieces))
        want(pieces, frame.number);
    else
        site_job_fail(pieces->job, REASON_STAGING, EXIT_GRIDRUN,
                      "cannot write the job's files to %s: %m; the site must make room there",
                      pieces->job->config->cache ? pieces->cache : pieces->job->run_folder);
    free(path);
    return 0;
}

static void stream_progressed(void *context)
{
    struct piece_receiver *pieces = context;
    struct frame frame;
    int result = 0;

    while (result == 0 && frame_take(pieces->stream, &frame))
        result = frame.type == PIECE_DATA                               ? take_piece(pieces, frame)
                 : frame.type >= PIECE_OFFER && frame.type < PIECE_DATA ? take_step(pieces, frame)
                                                                        : -1;
    if (result < 0)
        site_job_fail(pieces->job, REASON_STAGING, EXIT_GRIDRUN,
                      "the list of the job's files is malformed");
    if (result < 0 || pieces->stream->failure || pieces->stream->input_ended)
        channel_drop(&pieces->stream);
    pieces->handlers->grown(pieces->context);
}

void piece_receiver_take_request(struct piece_receiver *pieces, struct channel *stream)
{
    static const struct channel_handlers handlers = {stream_progressed, nullptr, stream_progressed};

    channel_destroy(pieces->stream);
    pieces->stream = stream;
    pieces->steps_heard = 0;
    rest_accept(stream);
    channel_watch(stream, &handlers, pieces);
    pieces->handlers->connected(pieces->context);
}

const struct step *piece_receiver_step(const struct piece_receiver *pieces)
{
    return pieces->current < pieces->count ? &pieces->steps[pieces->current].step : nullptr;
}

static const char *read_piece(struct piece_receiver *pieces, const char *path,
                              const struct piece_name *name)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return nullptr;
    if (!pieces->sent) {
        pieces->sent = xcheck(malloc(PIECE_MAX));
        pieces->unpacked = xcheck(malloc(PIECE_MAX));
    }
    struct stat status;
    bool is_read = fstat(fd, &status) == 0 && status.st_size <= PIECE_MAX
                   && file_read_all(fd, pieces->sent, (size_t)status.st_size) == 0;
    close(fd);
    return is_read ? piece_open(name, pieces->sent, (size_t)status.st_size, pieces->unpacked)
                   : nullptr;
}

static void ask_again(struct piece_receiver *pieces)
{
    want(pieces, pieces->current);
    for (size_t i = pieces->current + 1; i < MIN(pieces->count, pieces->current + LOOK_AHEAD); i++)
        if (is_lacking(pieces, i))
            want(pieces, i);
}

int piece_receiver_open_piece(struct piece_receiver *pieces, const char **content)
{
    const struct listed_step *listed = &pieces->steps[pieces->current];
    bool is_new = listed->state == ARRIVED;

    if (listed->state == WANTED)
        return 0;
    char *path = is_new ? arrival_path(pieces, pieces->current)
                        : cache_path(pieces->cache, &listed->step.name);
    *content = read_piece(pieces, path, &listed->step.name);
    if (*content && is_new && pieces->is_short_of_room) {
        unlink(path);
    } else if (*content && is_new) {
        cache_adopt(pieces->cache, &listed->step.name, path);
        pieces->added += listed->step.name.size;
    } else if (!*content && !is_new) {
        ask_again(pieces);
    }
    free(path);
    if (pieces->added >= TRIM_EVERY)
        piece_receiver_trim_cache(pieces);
    return *content ? 1 : is_new ? -1 : 0;
}

void piece_receiver_next_step(struct piece_receiver *pieces)
{
    pieces->current++;
}

bool piece_receiver_start_file_again(struct piece_receiver *pieces)
{
    const uint32_t file = pieces->steps[pieces->current].step.file;

    if (!make_room(pieces))
        return false;
    pieces->steps[pieces->current].state = IN_CACHE;
    while (pieces->current && pieces->steps[pieces->current - 1].step.file == file)
        pieces->steps[--pieces->current].state = IN_CACHE;
    return true;
}

void piece_receiver_trim_cache(struct piece_receiver *pieces)
{
    if (pieces->added)
        cache_fit(pieces->cache, pieces->job->config->cache_size);
    pieces->added = 0;
}

struct piece_receiver *piece_receiver_create(struct site_job *job,
                                             const struct piece_receiver_handlers *handlers,
                                             void *context)
{
    struct piece_receiver *pieces = xcalloc(1, sizeof *pieces);

    *pieces = (struct piece_receiver){.job = job,
                                      .handlers = handlers,
                                      .context = context,
                                      .cache = login_cache_folder(job->start.login),
                                      .coming = json_object()};
    return pieces;
}

void piece_receiver_destroy(struct piece_receiver *pieces)
{
    channel_destroy(pieces->stream);
    piece_receiver_trim_cache(pieces);
    for (size_t i = pieces->current; pieces->job->config->cache && i < pieces->count; i++) {
        char *path = arrival_path(pieces, i);
        if (pieces->steps[i].state != IN_CACHE)
            unlink(path);
        free(path);
    }
    json_decref(pieces->coming);
    free(pieces->sent);
    free(pieces->unpacked);
    free(pieces->steps);
    free(pieces->cache);
    free(pieces);
}
