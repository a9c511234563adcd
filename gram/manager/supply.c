#include "gram/manager/supply.h"

#include "common/file.h"
#include "common/frame.h"
#include "common/memory.h"
#include "common/rest.h"
#include "gass/cache.h"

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

struct supply {
    struct manager *manager;
    const struct supply_handlers *handlers;
    void *context;
    char *cache;
    struct channel *stream;
    size_t steps_heard; /* on that request */
    struct listed_step *steps;
    size_t count, current;
    json_t *coming; /* digests that were asked for: a later twin will find them in the cache */
    char *sent, *unpacked;
    uint64_t added;
};

/* Pieces wait here, out of reach of eviction, until they are verified. To free. */
static char *arrival_path(const struct supply *supply, size_t number)
{
    return xasprintf("%s/piece-%zu", supply->manager->run_folder, number);
}

struct evbuffer *supply_to_launcher(const struct supply *supply)
{
    return supply->stream ? supply->stream->output : NULL;
}

static void tell(struct supply *supply, enum piece_frame type, size_t number)
{
    if (supply->stream)
        frame_put(supply_to_launcher(supply), (struct frame){type, (uint32_t)number, 0}, NULL);
}

static void want(struct supply *supply, size_t number)
{
    supply->steps[number].state = WANTED;
    tell(supply, PIECE_WANT, number);
}

static bool is_lacking(const struct supply *supply, size_t number)
{
    const struct listed_step *listed = &supply->steps[number];

    return listed->step.type == PIECE_OFFER && listed->state == IN_CACHE
           && supply->handlers->is_needed(supply->context, listed->step.file)
           && !cache_has(supply->cache, &listed->step.name);
}

static int take_step(struct supply *supply, struct frame frame)
{
    struct step step = {.type = frame.type, .file = frame.number};
    const char *digest = (const char *)step.name.digest;
    size_t number = supply->steps_heard++;

    if (!piece_take_name(supply->stream->input, frame.size, &step.name)
        || (step.type == PIECE_OFFER && (step.name.size == 0 || step.name.size > PIECE_MAX)))
        return -1;
    if (number < supply->count) {
        if (number >= supply->current && supply->steps[number].state == WANTED)
            want(supply, number);
        return 0;
    }
    ARRAY_APPEND(supply->steps, supply->count)->step = step;
    if (!json_object_getn(supply->coming, digest, PIECE_DIGEST_SIZE)
        && is_lacking(supply, number)) {
        json_object_setn_new_nocheck(supply->coming, digest, PIECE_DIGEST_SIZE, json_true());
        want(supply, number);
    }
    return 0;
}

static int write_arrival(const char *path, struct evbuffer *input, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR), wrote = fd;

    while (wrote >= 0 && size && (wrote = evbuffer_write_atmost(input, fd, (ssize_t)size)) >= 0)
        size -= (size_t)wrote;
    int saved_errno = errno;
    evbuffer_drain(input, size);
    if (fd >= 0 && close(fd) < 0)
        return -1;
    errno = saved_errno;
    return wrote < 0 ? -1 : 0;
}

static int take_piece(struct supply *supply, struct frame frame)
{
    if (frame.number >= supply->count || frame.size > supply->steps[frame.number].step.name.size)
        return -1;
    tell(supply, PIECE_GOT, frame.number);
    if (supply->steps[frame.number].state != WANTED || frame.number < supply->current)
        return evbuffer_drain(supply->stream->input, frame.size);
    char *path = arrival_path(supply, frame.number);
    if (write_arrival(path, supply->stream->input, frame.size) == 0)
        supply->steps[frame.number].state = ARRIVED;
    else
        manager_fail(supply->manager, REASON_STAGING, EXIT_GRIDRUN,
                     "cannot write the job's files to %s: %m; the site must make room there",
                     supply->manager->run_folder);
    free(path);
    return 0;
}

static void stream_progressed(void *context)
{
    struct supply *supply = context;
    struct frame frame;
    int result = 0;

    while (result == 0 && frame_take(supply->stream, &frame))
        result = frame.type == PIECE_DATA                               ? take_piece(supply, frame)
                 : frame.type >= PIECE_OFFER && frame.type < PIECE_DATA ? take_step(supply, frame)
                                                                        : -1;
    if (result < 0)
        manager_fail(supply->manager, REASON_STAGING, EXIT_GRIDRUN,
                     "the list of the job's files is malformed");
    if (result < 0 || supply->stream->failure || supply->stream->input_ended)
        channel_drop(&supply->stream);
    supply->handlers->grown(supply->context);
}

void supply_take_request(struct supply *supply, struct channel *stream)
{
    static const struct channel_handlers handlers = {stream_progressed, NULL, stream_progressed};

    channel_destroy(supply->stream);
    supply->stream = stream;
    supply->steps_heard = 0;
    rest_accept(stream);
    channel_watch(stream, &handlers, supply);
    supply->handlers->connected(supply->context);
}

const struct step *supply_step(const struct supply *supply)
{
    return supply->current < supply->count ? &supply->steps[supply->current].step : NULL;
}

static const char *read_piece(struct supply *supply, const char *path,
                              const struct piece_name *name)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return NULL;
    if (!supply->sent) {
        supply->sent = xcheck(malloc(PIECE_MAX));
        supply->unpacked = xcheck(malloc(PIECE_MAX));
    }
    struct stat status;
    bool is_read = fstat(fd, &status) == 0 && status.st_size <= PIECE_MAX
                   && file_read_all(fd, supply->sent, (size_t)status.st_size) == 0;
    close(fd);
    return is_read ? piece_open(name, supply->sent, (size_t)status.st_size, supply->unpacked)
                   : NULL;
}

static void ask_again(struct supply *supply)
{
    want(supply, supply->current);
    for (size_t i = supply->current + 1; i < MIN(supply->count, supply->current + LOOK_AHEAD); i++)
        if (is_lacking(supply, i))
            want(supply, i);
}

int supply_open_piece(struct supply *supply, const char **content)
{
    const struct listed_step *listed = &supply->steps[supply->current];
    bool is_new = listed->state == ARRIVED;

    if (listed->state == WANTED)
        return 0;
    char *path = is_new ? arrival_path(supply, supply->current)
                        : cache_path(supply->cache, &listed->step.name);
    *content = read_piece(supply, path, &listed->step.name);
    if (*content && is_new) {
        cache_adopt(supply->cache, &listed->step.name, path);
        supply->added += listed->step.name.size;
    } else if (!*content && !is_new) {
        ask_again(supply);
    }
    free(path);
    if (supply->added >= TRIM_EVERY)
        supply_trim_cache(supply);
    return *content ? 1 : is_new ? -1 : 0;
}

void supply_next_step(struct supply *supply)
{
    supply->current++;
}

void supply_trim_cache(struct supply *supply)
{
    if (supply->added)
        cache_trim(supply->cache, supply->manager->config->cache_size);
    supply->added = 0;
}

struct supply *supply_create(struct manager *manager, const struct supply_handlers *handlers,
                             void *context)
{
    struct supply *supply = xcalloc(1, sizeof *supply);

    *supply = (struct supply){.manager = manager,
                              .handlers = handlers,
                              .context = context,
                              .cache = path_join(manager->start.login->folder, "cache"),
                              .coming = json_object()};
    return supply;
}

void supply_destroy(struct supply *supply)
{
    channel_destroy(supply->stream);
    supply_trim_cache(supply);
    json_decref(supply->coming);
    free(supply->sent);
    free(supply->unpacked);
    free(supply->steps);
    free(supply->cache);
    free(supply);
}
