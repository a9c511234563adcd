#include "transport/overlay/link.h"

#include "common/io/http.h"
#include "common/io/trunk.h"
#include "common/util/memory.h"
#include "transport/overlay/compressor.h"
#include "transport/overlay/fair_queue.h"

#include <arpa/inet.h>
#include <math.h>
#include <sys/param.h>
#include <utlist.h>

/* A packet that does not fit a piece goes in slices, whose frames have the packet's number. */
struct slice_header {
    uint32_t packet_size, offset;
};
enum { SLICE_OVERHEAD = FRAME_HEADER_SIZE + sizeof(struct slice_header), SLICE_MIN = 512 };
enum { INCOMING_BYTES_MAX = 256 << 20 };

/* A packet that has partly come. */
struct incoming {
    struct packet *packet;
    uint32_t number; /* 0 if it is not sliced */
    size_t unclaimed, missing;
    struct incoming *prev, *next;
};

struct link {
    unsigned peer;
    struct link_policy *policy;
    const struct link_handlers *handlers;
    void *context;
    struct trunk *trunk;
    bool may_be_silent;
    struct link_figures figures;

    struct fair_queue *queue;
    struct task *sender, *announcer;
    uint32_t last_number;
    struct compressor compressor;
    /* zstd may be missing at either end, and is not loaded until it is of use. */
    enum { NOT_ASKED, ASKED, UNPACKS } peer_zstd;

    struct incoming *incoming; /* newest first */
    size_t incoming_bytes;
};

/* The numbers of LINK_UNPACKS. */
enum { QUESTION, YES };

/* Sending. */

static void send_express(struct link *link, struct packet *packet)
{
    struct evbuffer *second = trunk_express_copy(link->trunk, packet->size);

    packet_append(packet, 0, trunk_express(link->trunk));
    if (second)
        packet_append(packet, 0, second);
}

static struct packet *try_packing(struct link *link, const struct packet *packet)
{
    double rate = link->policy->may_compress ? trunk_limiting_rate(link->trunk) : INFINITY;

    if (link->peer_zstd == ASKED)
        return nullptr;
    struct packet *packed = compressor_pack(&link->compressor, packet, LINK_PACKED, rate);
    if (!packed || link->peer_zstd == UNPACKS)
        return packed;
    frame_put(trunk_express(link->trunk), (struct frame){LINK_UNPACKS, QUESTION, 0}, nullptr);
    link->peer_zstd = ASKED;
    packet_release(packed);
    return nullptr;
}

static void prepare(struct link *link, struct outgoing *next)
{
    struct packet *packed = try_packing(link, next->packet);

    link->figures.bytes += next->packet->size;
    if (packed) {
        packet_release(next->packet);
        next->packet = packed;
    }
    link->figures.wire_bytes += next->packet->size;
    link->last_number = MAX(link->last_number + 1, 1);
    next->number = link->last_number;
    next->is_prepared = true;
}

/* Returns how much of `room` is left. */
static size_t put_some(struct link *link, struct outgoing *next, struct evbuffer *output,
                       size_t room)
{
    struct packet *packet = next->packet;
    size_t size = packet->size - next->sent;

    if (next->sent || (size > MAX(room, SLICE_MIN) && trunk_peer_answers(link->trunk))) {
        struct slice_header slice = {htonl((uint32_t)packet->size), htonl((uint32_t)next->sent)};
        room = MAX(room, SLICE_MIN) - SLICE_OVERHEAD;
        size = MIN(size, room);
        frame_put(output, (struct frame){LINK_SLICE, next->number, (uint32_t)(sizeof slice + size)},
                  nullptr);
        evbuffer_add(output, &slice, sizeof slice);
    }
    packet_append_part(packet, next->sent, size, output);
    fair_queue_advance(link->queue, size);
    return room - MIN(size, room);
}

static struct outgoing *find_next(struct link *link)
{
    struct outgoing *next = fair_queue_next(link->queue);

    if (next && !next->is_prepared)
        prepare(link, next);
    return next;
}

static void send_queued(void *context)
{
    struct link *link = context;
    struct evbuffer *output;
    struct outgoing *next;
    size_t room;

    while (fair_queue_next(link->queue) && (output = trunk_begin_piece(link->trunk, &room))) {
        for (bool is_first = true; (is_first || room >= SLICE_MIN) && (next = find_next(link));
             is_first = false)
            room = put_some(link, next, output, room);
        trunk_end_piece(link->trunk);
    }
}

void link_send(struct link *link, struct packet *packet)
{
    if (link_stream_count(link))
        send_express(link, packet);
}

void link_route(struct link *link, uint64_t flow, struct packet *packet)
{
    if (!link_stream_count(link))
        return;
    if (!fair_queue_holds(link->queue, flow) && trunk_admits_express(link->trunk, packet->size)) {
        link->figures.bytes += packet->size;
        link->figures.wire_bytes += packet->size;
        send_express(link, packet);
        return;
    }
    fair_queue_push(link->queue, flow, packet);
    task_soon(link->sender);
}

void link_withdraw(struct link *link, uint64_t mask, uint64_t value)
{
    fair_queue_drop(link->queue, mask, value, true);
}

/* Receiving. */

static struct incoming *add_incoming(struct link *link, struct frame frame, uint32_t number)
{
    struct incoming *incoming = xcalloc(1, sizeof *incoming);

    incoming->packet = packet_create(frame);
    incoming->number = number;
    incoming->unclaimed = incoming->missing = incoming->packet->size;
    link->incoming_bytes += incoming->packet->size;
    DL_PREPEND(link->incoming, incoming);
    return incoming;
}

static void remove_incoming(struct link *link, struct incoming *incoming)
{
    DL_DELETE(link->incoming, incoming);
    link->incoming_bytes -= incoming->packet->size;
    packet_release(incoming->packet);
    free(incoming);
}

static struct incoming *begin_whole(struct link *link, struct channel *stream, struct frame frame)
{
    struct incoming *incoming = add_incoming(link, frame, 0);

    channel_aim(stream, incoming->packet->bytes + FRAME_HEADER_SIZE, frame.size);
    return incoming;
}

static struct incoming *refuse_slice(struct channel *stream)
{
    channel_fail(stream, "a malformed slice");
    return nullptr;
}

/* Returns nullptr until the slice's own header has come. */
static struct incoming *begin_slice(struct link *link, struct channel *stream, struct frame frame)
{
    struct slice_header slice;
    struct incoming *incoming;

    if (frame.size <= sizeof slice || !frame.number)
        return refuse_slice(stream);
    if (stream->failure || evbuffer_get_length(stream->input) < sizeof slice)
        return nullptr;
    evbuffer_remove(stream->input, &slice, sizeof slice);
    size_t whole = ntohl(slice.packet_size), offset = ntohl(slice.offset);
    size_t size = frame.size - sizeof slice;
    if (whole < FRAME_HEADER_SIZE || whole > FRAME_BODY_MAX || offset + size > whole
        || link->incoming_bytes > INCOMING_BYTES_MAX)
        return refuse_slice(stream);
    DL_SEARCH_SCALAR(link->incoming, incoming, number, frame.number);
    if (!incoming)
        incoming = add_incoming(link, (struct frame){.size = (uint32_t)whole - FRAME_HEADER_SIZE},
                                frame.number);
    if (incoming->packet->size != whole || size > incoming->unclaimed)
        return refuse_slice(stream);
    incoming->unclaimed -= size;
    channel_aim(stream, incoming->packet->bytes + offset, size);
    return incoming;
}

static void accept_unpacks(struct link *link, uint32_t number)
{
    if (number == YES)
        link->peer_zstd = UNPACKS;
    else if (compressor_is_available())
        frame_put(trunk_express(link->trunk), (struct frame){LINK_UNPACKS, YES, 0}, nullptr);
}

static void accept_packet(struct link *link, struct channel *stream, struct packet *packet)
{
    struct frame frame = packet_frame(packet);
    struct packet *unpacked = nullptr;

    if (!packet_is_whole(packet)
        || (frame.type == LINK_PACKED && !(unpacked = compressor_unpack(packet))))
        channel_fail(stream, "a malformed packet");
    else if (frame.type == LINK_UNPACKS)
        accept_unpacks(link, frame.number);
    else if (frame.type >= LINK_BEAT)
        link->handlers->received(link->context, link->peer, unpacked ? unpacked : packet);
    packet_release(unpacked);
}

static bool read_frame(void *context, struct channel *stream, struct frame frame, void **state)
{
    struct link *link = context;
    bool is_slice = frame.type == LINK_SLICE;

    if (!*state)
        *state = is_slice ? begin_slice(link, stream, frame) : begin_whole(link, stream, frame);
    struct incoming *incoming = *state;
    if (!incoming || !channel_fill(stream))
        return false;
    incoming->missing =
        is_slice ? incoming->missing - (frame.size - sizeof(struct slice_header)) : 0;
    if (!incoming->missing) {
        accept_packet(link, stream, incoming->packet);
        remove_incoming(link, incoming);
    }
    return true;
}

/* Streams. */

/* Whoever sent what waits here will send it again, along with what the streams lost. */
static void forget_packets(struct link *link)
{
    fair_queue_drop(link->queue, 0, 0, false);
    while (link->incoming)
        remove_incoming(link, link->incoming);
    link->peer_zstd = NOT_ASKED;
}

static void trunk_changed(void *context)
{
    struct link *link = context;

    task_soon(link->announcer);
}

static void announce_change(void *context)
{
    struct link *link = context;

    link->handlers->changed(link->context, link->peer, false);
}

static void stream_ended(void *context)
{
    trunk_break(((struct link *)context)->trunk, "the connection was closed");
}

static void trunk_broke(void *context, const char *)
{
    struct link *link = context;

    forget_packets(link);
    link->handlers->changed(link->context, link->peer, true);
}

static void add_stream(struct link *link, struct channel *stream, bool may_be_silent, bool lost)
{
    link->may_be_silent = may_be_silent;
    trunk_add_lane(link->trunk, stream);
    link->figures.streams = MAX(link->figures.streams, (unsigned)link_stream_count(link));
    link->handlers->changed(link->context, link->peer, lost);
}

void link_add_stream(struct link *link, struct channel *stream)
{
    add_stream(link, stream, false, false);
}

void link_replace_streams(struct link *link, struct channel *stream)
{
    bool lost = link_stream_count(link) > 0;

    http_exempt_stream(stream);
    trunk_drop_lanes(link->trunk);
    forget_packets(link);
    add_stream(link, stream, true, lost);
}

void link_set_cap(struct link *link, struct rate_cap *cap)
{
    trunk_set_cap(link->trunk, cap);
}

void link_tick(struct link *link)
{
    trunk_tick(link->trunk, link->may_be_silent);
}

size_t link_stream_count(const struct link *link)
{
    return trunk_lane_count(link->trunk);
}

size_t link_wanted_streams(const struct link *link)
{
    return trunk_wanted_lanes(link->trunk);
}

bool link_is_usable(const struct link *link)
{
    return link_stream_count(link) && trunk_is_proven(link->trunk);
}

unsigned link_round_trip(const struct link *link)
{
    return link_stream_count(link) ? (unsigned)(trunk_round_trip(link->trunk) * 1e6) : 0;
}

struct link_figures link_figures(const struct link *link)
{
    struct link_figures figures = link->figures;

    figures.round_trip_us = (unsigned)(trunk_round_trip(link->trunk) * 1e6);
    figures.rate = (uint64_t)trunk_found_rate(link->trunk);
    return figures;
}

size_t link_backlog(const struct link *link)
{
    return fair_queue_bytes(link->queue);
}

size_t link_urgent_backlog(const struct link *link)
{
    return link_stream_count(link) ? evbuffer_get_length(trunk_express(link->trunk)) : 0;
}

uint64_t link_delivered(const struct link *link)
{
    return trunk_delivered(link->trunk);
}

struct link *link_create(struct event_base *loop, unsigned peer, struct link_policy *policy,
                         const struct link_handlers *handlers, void *context)
{
    static const struct trunk_handlers on_trunk = {read_frame, send_queued, trunk_changed,
                                                   stream_ended, trunk_broke};
    struct link *link = xcalloc(1, sizeof *link);

    *link = (struct link){.peer = peer, .policy = policy, .handlers = handlers, .context = context};
    link->trunk = trunk_create(loop, policy->pacers, &on_trunk, link);
    link->queue = fair_queue_create();
    link->sender = task_create(loop, send_queued, link);
    link->announcer = task_create(loop, announce_change, link);
    return link;
}

void link_destroy(struct link *link)
{
    if (!link)
        return;
    trunk_destroy(link->trunk);
    forget_packets(link);
    fair_queue_destroy(link->queue);
    task_destroy(link->sender);
    task_destroy(link->announcer);
    free(link);
}
