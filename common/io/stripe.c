/* Bytes travel in numbered frames, each on whichever lane is free. An empty frame is the end. A
 * lane whose next frame is not yet due is not read, so nothing is buffered to restore the order.
 */
#include "common/io/stripe.h"

#include "common/io/frame.h"
#include "common/io/socket_channel.h"
#include "common/io/tcp.h"
#include "common/util/memory.h"

#include <sys/param.h>

/* Bounds on a frame's size. CHUNK_MAX is more than an owner usually has waiting, since splitting
 * the output costs a copy. */
enum { CHUNK_MIN = 16 << 10, CHUNK_MAX = 640 << 10 };

struct stripe {
    struct channel channel;
    struct channel **lanes;
    size_t count, turn;
    uint32_t next_sent, next_due;
    struct channel *reading; /* the lane that brings the present frame */
    size_t left;             /* of that frame */
    struct task *reader;
};

/* The lanes take turns, so that their windows open together. */
static struct channel *find_free_lane(struct stripe *stripe)
{
    for (size_t i = 0; i < stripe->count; i++) {
        struct channel *lane = stripe->lanes[stripe->turn++ % stripe->count];
        channel_flush(lane);
        if (evbuffer_get_length(lane->output) == 0)
            return lane;
    }
    return NULL;
}

/* A lane is given about a round trip's worth. On a slow link, what waits in all of them would
 * otherwise hold up the owner's urgent messages for minutes. */
static size_t fit_to_window(const struct channel *lane, size_t size)
{
    if (size <= CHUNK_MIN)
        return size;
    size_t window = tcp_window(socket_channel_fd(lane));
    size_t chunk = window ? MAX(MIN(window, CHUNK_MAX), CHUNK_MIN) : CHUNK_MAX;
    tcp_limit_backlog(socket_channel_fd(lane), (int)chunk / 2);
    return MIN(size, chunk);
}

static void put_frame(struct stripe *stripe, struct channel *lane, size_t size)
{
    frame_put(lane->output, (struct frame){.number = stripe->next_sent++, .size = (uint32_t)size},
              NULL);
    evbuffer_remove_buffer(stripe->channel.output, lane->output, size);
}

static bool lanes_have_ended(const struct stripe *stripe)
{
    for (size_t i = 0; i < stripe->count; i++)
        if (!stripe->lanes[i]->end_sent)
            return false;
    return true;
}

static void end_output(struct stripe *stripe)
{
    if (!stripe->lanes[0]->output_ended)
        put_frame(stripe, stripe->lanes[0], 0);
    for (size_t i = 0; i < stripe->count; i++)
        channel_end(stripe->lanes[i]);
    if (stripe->channel.end_sent || !lanes_have_ended(stripe))
        return;
    stripe->channel.end_sent = true;
    channel_notify(&stripe->channel, CHANNEL_WRITABLE);
}

static void send_output(struct channel *channel)
{
    struct stripe *stripe = (struct stripe *)channel;
    struct channel *lane;
    size_t size;

    while ((size = evbuffer_get_length(channel->output)) && (lane = find_free_lane(stripe)))
        put_frame(stripe, lane, fit_to_window(lane, size));
    if (!size && channel->output_ended)
        end_output(stripe);
}

static void lane_writable(void *context)
{
    channel_notify(context, CHANNEL_SEND);
}

static bool begin_frame(struct stripe *stripe)
{
    struct frame frame;

    for (size_t i = 0; i < stripe->count; i++) {
        if (!frame_peek_header(stripe->lanes[i], &frame) || frame.number != stripe->next_due)
            continue;
        stripe->reading = stripe->lanes[i];
        stripe->left = frame.size;
        stripe->next_due++;
        evbuffer_drain(stripe->reading->input, FRAME_HEADER_SIZE);
        if (frame.size == 0) {
            stripe->channel.input_ended = true;
            channel_notify(&stripe->channel, CHANNEL_READABLE);
        }
        return frame.size > 0;
    }
    return false;
}

/* Whether what is due can no longer come. Until a lane has ended, another may yet be added. */
static bool is_cut(const struct stripe *stripe)
{
    bool one_has_ended = false;

    if (stripe->left)
        return stripe->reading->input_ended;
    for (size_t i = 0; i < stripe->count; i++) {
        const struct channel *lane = stripe->lanes[i];
        if (!lane->input_ended && evbuffer_get_length(lane->input) < FRAME_HEADER_SIZE)
            return false;
        one_has_ended |= lane->input_ended;
    }
    return one_has_ended;
}

static bool take_some(struct stripe *stripe)
{
    if (!stripe->left && !begin_frame(stripe))
        return false;
    int moved = evbuffer_remove_buffer(stripe->reading->input, stripe->channel.input, stripe->left);
    stripe->left -= (size_t)moved;
    return moved > 0;
}

static void take_input(void *context)
{
    struct stripe *stripe = context;
    struct channel *channel = &stripe->channel;

    while (!channel->input_ended && evbuffer_get_length(channel->input) < channel->input_limit) {
        if (take_some(stripe))
            continue;
        if (!channel->input_ended && is_cut(stripe))
            channel_fail(channel, "the connection was closed");
        return;
    }
}

static void lane_failed(void *context)
{
    struct stripe *stripe = context;

    take_input(stripe);
    for (size_t i = 0; i < stripe->count; i++)
        if (stripe->lanes[i]->failure)
            channel_fail(&stripe->channel, stripe->lanes[i]->failure);
}

static void input_consumed(struct channel *channel, UNUSED size_t size)
{
    task_soon(((struct stripe *)channel)->reader);
}

static void release(struct channel *channel)
{
    struct stripe *stripe = (struct stripe *)channel;

    for (size_t i = 0; i < stripe->count; i++)
        channel_destroy(stripe->lanes[i]);
    task_destroy(stripe->reader);
    free(stripe->lanes);
}

void stripe_add(struct channel *channel, struct channel *lane)
{
    static const struct channel_handlers handlers = {take_input, lane_writable, lane_failed};
    struct stripe *stripe = (struct stripe *)channel;

    *ARRAY_APPEND(stripe->lanes, stripe->count) = lane;
    channel_watch(lane, &handlers, stripe);
    channel_notify(channel, CHANNEL_SEND);
}

struct channel *stripe_open(struct channel *lane)
{
    static const struct channel_kind kind = {send_output, input_consumed, release};
    struct stripe *stripe = xcalloc(1, sizeof *stripe);

    channel_init(&stripe->channel, lane->loop, &kind);
    stripe->reader = task_create(lane->loop, take_input, stripe);
    stripe_add(&stripe->channel, lane);
    return &stripe->channel;
}
