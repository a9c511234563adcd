/* Bytes travel in numbered frames, each on whichever strand is free. An empty frame is the end. A
 * strand whose next frame is not yet due is not read, so nothing is buffered to restore the order.
 */
#include "common/braid.h"

#include "common/frame.h"
#include "common/memory.h"
#include "common/tcp.h"
#include "common/wire.h"

#include <sys/param.h>

/* The upper one is more than an owner usually has waiting, since a cut costs a copy. */
enum { CHUNK_MIN = 16 << 10, CHUNK_MAX = 640 << 10 };

struct braid {
    struct channel channel;
    struct channel **strands;
    size_t count, turn;
    uint32_t next_sent, next_due;
    struct channel *reading; /* the strand that brings the present frame */
    size_t left;             /* of that frame */
    struct task *reader;
};

/* The strands take turns, so that their windows open together. */
static struct channel *find_free_strand(struct braid *braid)
{
    for (size_t i = 0; i < braid->count; i++) {
        struct channel *strand = braid->strands[braid->turn++ % braid->count];
        channel_flush(strand);
        if (evbuffer_get_length(strand->output) == 0)
            return strand;
    }
    return NULL;
}

/* A strand is given about a round trip's worth. On a slow link, what waits in all of them would
 * otherwise hold up the owner's urgent messages for minutes. */
static size_t fit_to_window(const struct channel *strand, size_t size)
{
    if (size <= CHUNK_MIN)
        return size;
    size_t window = tcp_window(wire_socket(strand));
    size_t chunk = window ? MAX(MIN(window, CHUNK_MAX), CHUNK_MIN) : CHUNK_MAX;
    tcp_limit_backlog(wire_socket(strand), (int)chunk / 2);
    return MIN(size, chunk);
}

static void put_frame(struct braid *braid, struct channel *strand, size_t size)
{
    frame_put(strand->output, (struct frame){.number = braid->next_sent++, .size = (uint32_t)size},
              NULL);
    evbuffer_remove_buffer(braid->channel.output, strand->output, size);
}

static bool strands_have_ended(const struct braid *braid)
{
    for (size_t i = 0; i < braid->count; i++)
        if (!braid->strands[i]->end_sent)
            return false;
    return true;
}

static void end_output(struct braid *braid)
{
    if (!braid->strands[0]->output_ended)
        put_frame(braid, braid->strands[0], 0);
    for (size_t i = 0; i < braid->count; i++)
        channel_end(braid->strands[i]);
    if (braid->channel.end_sent || !strands_have_ended(braid))
        return;
    braid->channel.end_sent = true;
    channel_notify(&braid->channel, CHANNEL_WRITABLE);
}

static void send_output(struct channel *channel)
{
    struct braid *braid = (struct braid *)channel;
    struct channel *strand;
    size_t size;

    while ((size = evbuffer_get_length(channel->output)) && (strand = find_free_strand(braid)))
        put_frame(braid, strand, fit_to_window(strand, size));
    if (!size && channel->output_ended)
        end_output(braid);
}

static void strand_writable(void *context)
{
    channel_notify(context, CHANNEL_SEND);
}

static bool begin_frame(struct braid *braid)
{
    struct frame frame;

    for (size_t i = 0; i < braid->count; i++) {
        if (!frame_peek_header(braid->strands[i], &frame) || frame.number != braid->next_due)
            continue;
        braid->reading = braid->strands[i];
        braid->left = frame.size;
        braid->next_due++;
        evbuffer_drain(braid->reading->input, FRAME_HEADER_SIZE);
        if (frame.size == 0) {
            braid->channel.input_ended = true;
            channel_notify(&braid->channel, CHANNEL_READABLE);
        }
        return frame.size > 0;
    }
    return false;
}

/* Whether what is due can no longer come. Until a strand has ended, another may yet be added. */
static bool is_cut(const struct braid *braid)
{
    bool one_has_ended = false;

    if (braid->left)
        return braid->reading->input_ended;
    for (size_t i = 0; i < braid->count; i++) {
        const struct channel *strand = braid->strands[i];
        if (!strand->input_ended && evbuffer_get_length(strand->input) < FRAME_HEADER_SIZE)
            return false;
        one_has_ended |= strand->input_ended;
    }
    return one_has_ended;
}

static bool take_some(struct braid *braid)
{
    if (!braid->left && !begin_frame(braid))
        return false;
    int moved = evbuffer_remove_buffer(braid->reading->input, braid->channel.input, braid->left);
    braid->left -= (size_t)moved;
    return moved > 0;
}

static void take_input(void *context)
{
    struct braid *braid = context;
    struct channel *channel = &braid->channel;

    while (!channel->input_ended && evbuffer_get_length(channel->input) < channel->input_limit) {
        if (take_some(braid))
            continue;
        if (!channel->input_ended && is_cut(braid))
            channel_fail(channel, "the connection was closed");
        return;
    }
}

static void strand_failed(void *context)
{
    struct braid *braid = context;

    take_input(braid);
    for (size_t i = 0; i < braid->count; i++)
        if (braid->strands[i]->failure)
            channel_fail(&braid->channel, braid->strands[i]->failure);
}

static void input_consumed(struct channel *channel, UNUSED size_t size)
{
    task_soon(((struct braid *)channel)->reader);
}

static void release(struct channel *channel)
{
    struct braid *braid = (struct braid *)channel;

    for (size_t i = 0; i < braid->count; i++)
        channel_destroy(braid->strands[i]);
    task_destroy(braid->reader);
    free(braid->strands);
}

void braid_add(struct channel *channel, struct channel *strand)
{
    static const struct channel_handlers handlers = {take_input, strand_writable, strand_failed};
    struct braid *braid = (struct braid *)channel;

    *ARRAY_APPEND(braid->strands, braid->count) = strand;
    channel_watch(strand, &handlers, braid);
    channel_notify(channel, CHANNEL_SEND);
}

struct channel *braid_open(struct channel *strand)
{
    static const struct channel_kind kind = {send_output, input_consumed, release};
    struct braid *braid = xcalloc(1, sizeof *braid);

    channel_init(&braid->channel, strand->loop, &kind);
    braid->reader = task_create(strand->loop, take_input, braid);
    braid_add(&braid->channel, strand);
    return &braid->channel;
}
