#include "gram/node/streams.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/io/splice.h"
#include "common/util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <utlist.h>

/* The pipe of a rank that floods is made larger, to save context switches. Only a few are, since
 * Linux gives tiny pipes to an account that holds too much in pipes. */
enum { LARGE_PIPE = 256 << 10, LARGE_PIPES_MAX = 16 };
/* With its header and libevent's bookkeeping, a record then fits a power of two. */
enum { RECORD_MAX = LARGE_PIPE - 256 };

struct outlet {
    struct streams *streams;
    int fd;
    struct frame record;
    struct task *reader;
    bool is_large;
    struct outlet *prev, *next, *next_paused;
};

struct streams {
    struct node *node;
    struct outlet *outlets, *paused;
    unsigned large_pipes;
    bool cut_off;
    struct channel *stdin_source, *stdin_sink;
};

static void free_outlet(struct outlet *outlet)
{
    DL_DELETE(outlet->streams->outlets, outlet);
    task_destroy(outlet->reader);
    close(outlet->fd);
    free(outlet);
}

static void enlarge(struct outlet *outlet)
{
    if (outlet->is_large || outlet->streams->large_pipes == LARGE_PIPES_MAX)
        return;
    outlet->is_large = true;
    outlet->streams->large_pipes++;
    fcntl(outlet->fd, F_SETPIPE_SZ, LARGE_PIPE);
}

static void outlet_readable(void *context)
{
    static char block[RECORD_MAX];
    struct outlet *outlet = context;
    struct streams *streams = outlet->streams;
    struct channel *output = streams->node->output;

    if (!channel_has_room(output)) {
        task_cancel(outlet->reader);
        LL_PREPEND2(streams->paused, outlet, next_paused);
        return;
    }
    ssize_t got = read(outlet->fd, block, sizeof block);
    if (got < 0 && (errno == EINTR || (errno == EAGAIN && !streams->cut_off)))
        return;
    /* An empty record marks the end, and is sent only if the stream had output. */
    if (got > 0 || outlet->record.size) {
        outlet->record.size = got > 0 ? (uint32_t)got : 0;
        frame_put(output->output, outlet->record, block);
    }
    if (got >= OUTPUT_FLOOD_SIZE)
        enlarge(outlet);
    if (got <= 0) {
        free_outlet(outlet);
        node_wake(streams->node);
    } else if (streams->cut_off) {
        task_soon(outlet->reader);
    }
}

/* Those that waited longest go first, so a flood cannot shut the others out. */
static void resume_outlets(void *context)
{
    struct streams *streams = context;
    struct outlet *oldest_first = nullptr, *outlet;

    while ((outlet = streams->paused)) {
        streams->paused = outlet->next_paused;
        LL_PREPEND2(oldest_first, outlet, next_paused);
    }
    for (outlet = oldest_first; outlet; outlet = outlet->next_paused) {
        task_resume(outlet->reader);
        task_soon(outlet->reader);
    }
}

int streams_open_output(struct streams *streams, uint32_t rank, enum output_record kind)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    struct outlet *outlet = xcalloc(1, sizeof *outlet);
    *outlet = (struct outlet){.streams = streams, .fd = ends[0], .record = {kind, rank, 0}};
    outlet->reader = task_on_readable(streams->node->loop, ends[0], outlet_readable, outlet);
    DL_APPEND(streams->outlets, outlet);
    return ends[1];
}

static void close_stdin(void *context)
{
    struct streams *streams = context;

    channel_drop(&streams->stdin_source);
    channel_drop(&streams->stdin_sink);
}

static void move_stdin(void *context)
{
    struct streams *streams = context;

    splice_move(streams->stdin_source, streams->stdin_sink);
}

int streams_open_stdin(struct streams *streams)
{
    static const struct channel_handlers handlers = {move_stdin, move_stdin, close_stdin};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    streams->stdin_sink = socket_channel_open_pipes(streams->node->loop, -1, ends[1]);
    streams->stdin_source = rest_open(streams->node->manager, "GET", "/stdin");
    channel_end(streams->stdin_source);
    channel_watch(streams->stdin_source, &handlers, streams);
    channel_watch(streams->stdin_sink, &handlers, streams);
    return ends[0];
}

/* Opening a named pipe would otherwise make the helper wait for its writer. */
int streams_open_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd >= 0)
        fcntl(fd, F_SETFL, 0);
    return fd;
}

bool streams_have_ended(const struct streams *streams)
{
    return !streams->outlets;
}

void streams_cut_off(struct streams *streams)
{
    struct outlet *outlet;

    streams->cut_off = true;
    DL_FOREACH (streams->outlets, outlet)
        if (task_is_pending(outlet->reader))
            task_soon(outlet->reader);
}

struct streams *streams_create(struct node *node)
{
    static const struct channel_handlers handlers = {nullptr, resume_outlets, nullptr};
    struct streams *streams = xcalloc(1, sizeof *streams);

    streams->node = node;
    channel_watch(node->output, &handlers, streams);
    return streams;
}

void streams_destroy(struct streams *streams)
{
    if (!streams)
        return;
    for (struct outlet *outlet = streams->outlets, *next; outlet; outlet = next) {
        next = outlet->next;
        free_outlet(outlet);
    }
    close_stdin(streams);
    free(streams);
}
