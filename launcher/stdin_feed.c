#include "launcher/stdin_feed.h"

#include "common/frame.h"
#include "common/memory.h"
#include "common/rest.h"
#include "common/wire.h"

#include <sys/param.h>

enum { UNACKNOWLEDGED_MAX = 4 << 20 };

struct stdin_feed {
    struct channel *source, *stream;
    struct evbuffer *unacknowledged;
    uint64_t acknowledged;
};

static void copy_to_stream(struct stdin_feed *feed, struct evbuffer *from)
{
    size_t size = evbuffer_get_length(from);

    if (size)
        evbuffer_add(feed->stream->output, evbuffer_pullup(from, -1), size);
}

static void feed_stream(void *context)
{
    struct stdin_feed *feed = context;
    struct frame acknowledgement;

    if (!feed->stream)
        return;
    while (http_status(feed->stream) == 200 && frame_take(feed->stream, &acknowledgement)) {
        size_t gained = MIN(acknowledgement.number - (uint32_t)feed->acknowledged,
                            evbuffer_get_length(feed->unacknowledged));
        evbuffer_drain(feed->unacknowledged, gained);
        feed->acknowledged += gained;
    }
    if (evbuffer_get_length(feed->unacknowledged) < UNACKNOWLEDGED_MAX) {
        copy_to_stream(feed, feed->source->input);
        evbuffer_add_buffer(feed->unacknowledged, feed->source->input);
    }
    if (channel_is_exhausted(feed->source))
        channel_end(feed->stream);
}

static void stream_failed(void *context)
{
    channel_drop(&((struct stdin_feed *)context)->stream);
}

void stdin_feed_connect(struct stdin_feed *feed, struct http *http, const char *job)
{
    static const struct channel_handlers handlers = {feed_stream, NULL, stream_failed};

    channel_destroy(feed->stream);
    feed->stream =
        rest_open(http, "PUT", "/v1/jobs/%s/stdin?offset=%ju", job, (uintmax_t)feed->acknowledged);
    copy_to_stream(feed, feed->unacknowledged);
    channel_watch(feed->stream, &handlers, feed);
}

bool stdin_feed_is_cut(const struct stdin_feed *feed)
{
    return !feed->stream;
}

struct stdin_feed *stdin_feed_create(struct event_base *loop, int fd)
{
    static const struct channel_handlers handlers = {feed_stream, NULL, NULL};
    struct stdin_feed *feed = xcalloc(1, sizeof *feed);

    feed->source = wire_open(loop, fd, NULL);
    feed->unacknowledged = xcheck(evbuffer_new());
    channel_watch(feed->source, &handlers, feed);
    return feed;
}

void stdin_feed_destroy(struct stdin_feed *feed)
{
    channel_destroy(feed->source);
    channel_destroy(feed->stream);
    evbuffer_free(feed->unacknowledged);
    free(feed);
}
