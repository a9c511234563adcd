#include "transport/overlay/link.h"

#include "common/io/socket_channel.h"
#include "common/io/tcp.h"
#include "common/util/memory.h"

#include <utlist.h>

enum { BULK_SIZE = 8 << 10, SILENT_TICKS_MAX = 3 };

/* TCP forgets its window after an idle 200 ms, and the next large message would start slowly. */
static const double KEEP_WARM_SECONDS = 0.1;

struct link_stream {
    struct link *link;
    struct channel *channel;
    struct packet *incoming; /* being filled */
    uint64_t received_at_tick;
    unsigned silent_ticks;
    bool may_be_silent, carried_bulk;
    struct link_stream *next;
};

struct link {
    unsigned peer;
    const struct link_handlers *handlers;
    void *context;
    struct link_stream *streams; /* oldest first */
    struct packet_queue bulk;
    struct task *warmer;
    bool wants_streams;
};

static void put_bare_frame(struct link_stream *stream, enum link_frame type)
{
    frame_put(stream->channel->output, (struct frame){.type = type}, NULL);
}

static void remove_stream(struct link_stream *stream)
{
    LL_DELETE(stream->link->streams, stream);
    channel_destroy(stream->channel);
    packet_release(stream->incoming);
    free(stream);
}

static void remove_streams(struct link *link)
{
    struct link_stream *stream, *following;

    LL_FOREACH_SAFE (link->streams, stream, following)
        remove_stream(stream);
}

static void lose_stream(void *context)
{
    struct link_stream *stream = context;
    struct link *link = stream->link;

    remove_stream(stream);
    /* Whoever sent these will send them again, along with what the stream lost. */
    packet_queue_clear(&link->bulk);
    link->handlers->changed(link->context, link->peer, true);
}

static void want_streams(struct link *link)
{
    if (link->wants_streams)
        return;
    link->wants_streams = true;
    put_bare_frame(link->streams, LINK_WIDEN);
    link->handlers->changed(link->context, link->peer, false);
}

static bool is_idle(const struct link_stream *stream)
{
    channel_flush(stream->channel);
    return evbuffer_get_length(stream->channel->output) == 0;
}

/* Later streams get only what earlier ones cannot take, so moderate traffic keeps to the few whose
 * windows it has already opened. A packet that waits in one stream delays the delivery of all later
 * packets, so prefer a stream that can send it at once. */
static struct link_stream *choose_stream(const struct link *link, size_t size)
{
    struct link_stream *stream, *first_idle = NULL;

    LL_FOREACH (link->streams, stream) {
        if (!is_idle(stream))
            continue;
        if (tcp_sends_at_once(socket_channel_fd(stream->channel), size))
            return stream;
        if (!first_idle)
            first_idle = stream;
    }
    return first_idle;
}

static void send_bulk(struct link *link)
{
    while (link->streams && link->bulk.count) {
        struct packet *packet = packet_queue_at(&link->bulk, 0);
        struct link_stream *stream = choose_stream(link, packet->size);
        if (!stream) {
            want_streams(link);
            return;
        }
        packet_append(packet, 0, stream->channel->output);
        packet_queue_shift(&link->bulk);
        stream->carried_bulk = true;
    }
}

static void stream_writable(void *context)
{
    struct link_stream *stream = context;

    if (stream->link->bulk.count && evbuffer_get_length(stream->channel->output) == 0)
        send_bulk(stream->link);
}

/* The next whole packet, for the caller to release, or NULL. */
static struct packet *take_packet(struct link_stream *stream)
{
    struct packet *packet = stream->incoming;
    struct frame frame;

    if (!packet && frame_take_header(stream->channel, &frame)) {
        packet = packet_create(frame);
        channel_aim(stream->channel, packet->bytes + FRAME_HEADER_SIZE, frame.size);
    }
    bool whole = packet && channel_fill(stream->channel);
    stream->incoming = whole ? NULL : packet;
    return whole ? packet : NULL;
}

static void stream_readable(void *context)
{
    struct link_stream *stream = context;
    struct link *link = stream->link;

    for (struct packet *packet; (packet = take_packet(stream));) {
        uint32_t type = packet_frame(packet).type;
        if (type == LINK_WIDEN)
            want_streams(link);
        else if (type != LINK_TICK)
            link->handlers->received(link->context, link->peer, packet);
        packet_release(packet);
    }
    if (stream->channel->input_ended)
        lose_stream(stream);
}

static void keep_warm(void *context)
{
    struct link *link = context;
    struct link_stream *stream;

    LL_FOREACH (link->streams, stream)
        if (stream->carried_bulk && channel_has_room(stream->channel))
            put_bare_frame(stream, LINK_TICK);
    task_after(link->warmer, KEEP_WARM_SECONDS);
}

static void add_stream(struct link *link, struct channel *channel, bool may_be_silent, bool lost)
{
    static const struct channel_handlers handlers = {stream_readable, stream_writable, lose_stream};
    struct link_stream *stream = xcalloc(1, sizeof *stream);

    *stream =
        (struct link_stream){.link = link, .channel = channel, .may_be_silent = may_be_silent};
    LL_APPEND(link->streams, stream);
    channel_watch(channel, &handlers, stream);
    link->handlers->changed(link->context, link->peer, lost);
    send_bulk(link);
}

void link_add_stream(struct link *link, struct channel *stream)
{
    add_stream(link, stream, false, false);
}

void link_replace_streams(struct link *link, struct channel *stream)
{
    bool lost = link->streams;

    remove_streams(link);
    packet_queue_clear(&link->bulk);
    add_stream(link, stream, true, lost);
}

void link_send(struct link *link, struct packet *packet)
{
    if (!link->streams)
        return;
    if (packet->size < BULK_SIZE || packet_frame(packet).type != LINK_ROUTED) {
        packet_append(packet, 0, link->streams->channel->output);
        return;
    }
    packet_queue_push(&link->bulk, packet);
    if (link->bulk.count == 1)
        send_bulk(link);
    if (!task_is_pending(link->warmer))
        task_after(link->warmer, KEEP_WARM_SECONDS);
}

void link_tick(struct link *link)
{
    struct link_stream *stream, *following;

    LL_FOREACH_SAFE (link->streams, stream, following) {
        bool heard = stream->may_be_silent || stream->channel->received != stream->received_at_tick;
        stream->silent_ticks = heard ? 0 : stream->silent_ticks + 1;
        stream->received_at_tick = stream->channel->received;
        if (stream->silent_ticks >= SILENT_TICKS_MAX)
            lose_stream(stream);
        else if (channel_has_room(stream->channel))
            put_bare_frame(stream, LINK_TICK);
    }
}

size_t link_stream_count(const struct link *link)
{
    const struct link_stream *stream;
    size_t count;

    LL_COUNT(link->streams, stream, count);
    return count;
}

bool link_wants_streams(const struct link *link)
{
    return link->wants_streams;
}

unsigned link_round_trip(const struct link *link)
{
    return link->streams ? tcp_round_trip(socket_channel_fd(link->streams->channel)) : 0;
}

size_t link_backlog(const struct link *link)
{
    return link->bulk.bytes
           + (link->streams ? evbuffer_get_length(link->streams->channel->output) : 0);
}

struct link *link_create(struct event_base *loop, unsigned peer,
                         const struct link_handlers *handlers, void *context)
{
    struct link *link = xcalloc(1, sizeof *link);

    *link = (struct link){.peer = peer, .handlers = handlers, .context = context};
    link->warmer = task_create(loop, keep_warm, link);
    return link;
}

void link_destroy(struct link *link)
{
    if (!link)
        return;
    remove_streams(link);
    packet_queue_clear(&link->bulk);
    task_destroy(link->warmer);
    free(link);
}
