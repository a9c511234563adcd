#include "launcher/site/stdin_feed.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/util/memory.h"

#include <sys/param.h>

enum { UNACKNOWLEDGED_MAX = 4 << 20 };

struct stdin_feed {
    struct channel *source; /* may be nullptr */
    struct channel *stream;
    struct task *delivered;
    bool is_resumed;
    struct evbuffer *unacknowledged;
    uint64_t acknowledged;
    struct evbuffer *kept; /* what was acknowledged, or its start */
    bool keeps;
};

static void copy_to_stream(struct stdin_feed *feed, struct evbuffer *from)
{
    size_t size = evbuffer_get_length(from);

    if (size)
        evbuffer_add(feed->stream->output, evbuffer_pullup(from, -1), size);
}

static bool has_ended(const struct stdin_feed *feed)
{
    return feed->source ? channel_is_exhausted(feed->source) : feed->is_resumed;
}

bool stdin_feed_is_delivered(const struct stdin_feed *feed, uint64_t *size)
{
    *size = feed->acknowledged;
    return has_ended(feed) && !evbuffer_get_length(feed->unacknowledged);
}

static void take_acknowledgements(struct stdin_feed *feed)
{
    struct frame acknowledgement;

    while (http_status(feed->stream) == 200 && frame_take(feed->stream, &acknowledgement)) {
        size_t gained = MIN(acknowledgement.number - (uint32_t)feed->acknowledged,
                            evbuffer_get_length(feed->unacknowledged));
        if (feed->keeps && feed->acknowledged + gained <= STDIN_KEPT_MAX)
            evbuffer_remove_buffer(feed->unacknowledged, feed->kept, gained);
        else
            evbuffer_drain(feed->unacknowledged, gained);
        feed->acknowledged += gained;
    }
}

static void feed_stream(void *context)
{
    struct stdin_feed *feed = context;

    if (!feed->stream)
        return;
    take_acknowledgements(feed);
    if (feed->source && evbuffer_get_length(feed->unacknowledged) < UNACKNOWLEDGED_MAX) {
        copy_to_stream(feed, feed->source->input);
        evbuffer_add_buffer(feed->unacknowledged, feed->source->input);
    }
    if (!has_ended(feed))
        return;
    channel_end(feed->stream);
    task_soon(feed->delivered);
}

static void stream_failed(void *context)
{
    channel_drop(&((struct stdin_feed *)context)->stream);
}

void stdin_feed_connect(struct stdin_feed *feed, struct http *http, const char *job)
{
    static const struct channel_handlers handlers = {feed_stream, nullptr, stream_failed};

    if (!feed->source && !feed->is_resumed)
        return;
    channel_destroy(feed->stream);
    feed->stream =
        rest_open(http, "PUT", "/v1/jobs/%s/stdin?offset=%ju", job, (uintmax_t)feed->acknowledged);
    copy_to_stream(feed, feed->unacknowledged);
    channel_watch(feed->stream, &handlers, feed);
    feed_stream(feed);
}

void stdin_feed_resume(struct stdin_feed *feed, uint64_t size)
{
    feed->is_resumed = true;
    feed->acknowledged = size;
}

void stdin_feed_keep(struct stdin_feed *feed)
{
    feed->keeps = true;
}

bool stdin_feed_can_rewind(const struct stdin_feed *feed)
{
    return (feed->source || feed->is_resumed)
           && evbuffer_get_length(feed->kept) == feed->acknowledged;
}

void stdin_feed_rewind(struct stdin_feed *feed)
{
    channel_drop(&feed->stream);
    evbuffer_prepend_buffer(feed->unacknowledged, feed->kept);
    feed->acknowledged = 0;
}

bool stdin_feed_is_cut(const struct stdin_feed *feed)
{
    return !feed->stream;
}

struct stdin_feed *stdin_feed_create(struct event_base *loop, int fd, struct task *delivered)
{
    static const struct channel_handlers handlers = {feed_stream, nullptr, nullptr};
    struct stdin_feed *feed = xcalloc(1, sizeof *feed);

    feed->unacknowledged = xcheck(evbuffer_new());
    feed->kept = xcheck(evbuffer_new());
    feed->delivered = delivered;
    if (fd >= 0) {
        feed->source = socket_channel_open(loop, fd, nullptr);
        channel_watch(feed->source, &handlers, feed);
    }
    return feed;
}

void stdin_feed_destroy(struct stdin_feed *feed)
{
    channel_destroy(feed->source);
    channel_destroy(feed->stream);
    evbuffer_free(feed->unacknowledged);
    evbuffer_free(feed->kept);
    free(feed);
}
