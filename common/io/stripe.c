/* Bytes travel in numbered frames. An empty frame is the end. */
#include "common/io/stripe.h"

#include "common/io/trunk.h"
#include "common/util/memory.h"

#include <sys/param.h>
#include <uthash.h>

enum {
    /* Past this, only the lane that brings the frame that is due is read. */
    EARLY_BYTES_MAX = 16 << 20,
    CHUNK_COST = 256,
    SHORT_MAX = 1 << 10,
};

/* A frame, from when its header has come until all of it is in the input. */
struct chunk {
    uint32_t number;
    size_t missing;
    bool is_end;
    struct evbuffer *bytes;
    UT_hash_handle hh;
};

struct stripe {
    struct channel channel;
    struct trunk *trunk;
    uint32_t next_sent, next_due;
    bool has_sent_end, has_left_input;
    struct chunk *chunks;
    size_t early_bytes;
    struct task *reader, *ticker;
};

static void put_frame(struct stripe *stripe, struct evbuffer *output, size_t size)
{
    frame_put(output, (struct frame){.number = stripe->next_sent++, .size = (uint32_t)size},
              nullptr);
    evbuffer_remove_buffer(stripe->channel.output, output, size);
}

static void end_output(struct stripe *stripe)
{
    if (!stripe->has_sent_end)
        put_frame(stripe, trunk_express(stripe->trunk), 0);
    stripe->has_sent_end = true;
    trunk_end(stripe->trunk);
    if (stripe->channel.end_sent || !trunk_has_ended(stripe->trunk))
        return;
    stripe->channel.end_sent = true;
    channel_notify(&stripe->channel, CHANNEL_WRITABLE);
}

static void send_output(struct channel *channel)
{
    struct stripe *stripe = (struct stripe *)channel;
    size_t size = evbuffer_get_length(channel->output), room;
    struct evbuffer *output;

    if (size && size <= SHORT_MAX && trunk_admits_express(stripe->trunk, size))
        put_frame(stripe, trunk_express(stripe->trunk), size);
    while ((size = evbuffer_get_length(channel->output))
           && (output = trunk_begin_piece(stripe->trunk, &room))) {
        put_frame(stripe, output, MIN(size, room));
        trunk_end_piece(stripe->trunk);
        /* The owner's urgent messages wait behind all that is here. */
        channel_limit_output(channel, room);
    }
    if (!size && channel->output_ended)
        end_output(stripe);
}

static void trunk_has_room(void *context)
{
    channel_notify(context, CHANNEL_SEND);
}

static struct chunk *find_chunk(const struct stripe *stripe, uint32_t number)
{
    struct chunk *chunk;

    HASH_FIND(hh, stripe->chunks, &number, sizeof number, chunk);
    return chunk;
}

static void free_chunk(struct stripe *stripe, struct chunk *chunk)
{
    HASH_DEL(stripe->chunks, chunk);
    stripe->early_bytes -= CHUNK_COST;
    evbuffer_free(chunk->bytes);
    free(chunk);
}

static bool wants_input(const struct channel *channel)
{
    return !channel->input_ended && evbuffer_get_length(channel->input) < channel->input_limit;
}

static void take_due(struct stripe *stripe)
{
    struct channel *channel = &stripe->channel;
    struct chunk *chunk;

    while (wants_input(channel) && (chunk = find_chunk(stripe, stripe->next_due))) {
        size_t size = evbuffer_get_length(chunk->bytes);
        stripe->early_bytes -= size;
        channel->received -= size; /* it was counted when it came */
        evbuffer_add_buffer(channel->input, chunk->bytes);
        if (chunk->missing)
            return;
        if (chunk->is_end) {
            channel->input_ended = true;
            channel_notify(channel, CHANNEL_READABLE);
        }
        free_chunk(stripe, chunk);
        stripe->next_due++;
        if (stripe->has_left_input)
            task_soon(stripe->reader);
    }
}

static struct chunk *add_chunk(struct stripe *stripe, struct frame frame)
{
    struct chunk *chunk = xcalloc(1, sizeof *chunk);

    *chunk = (struct chunk){.number = frame.number,
                            .missing = frame.size,
                            .is_end = frame.size == 0,
                            .bytes = xcheck(evbuffer_new())};
    HASH_ADD(hh, stripe->chunks, number, sizeof chunk->number, chunk);
    stripe->early_bytes += CHUNK_COST;
    return chunk;
}

static bool read_frame(void *context, struct channel *lane, struct frame frame, void **state)
{
    struct stripe *stripe = context;
    bool is_next = frame.number == stripe->next_due;

    if (!*state
        && (!wants_input(&stripe->channel)
            || (!is_next && stripe->early_bytes > EARLY_BYTES_MAX))) {
        stripe->has_left_input = true;
        return false;
    }
    if (!*state)
        *state = add_chunk(stripe, frame);
    struct chunk *chunk = *state;
    size_t moved = (size_t)evbuffer_remove_buffer(lane->input, chunk->bytes, chunk->missing);
    chunk->missing -= moved;
    stripe->early_bytes += moved;
    stripe->channel.received += moved; /* a sign of life, even while an earlier frame is late */
    bool is_whole = chunk->missing == 0;
    take_due(stripe);
    return is_whole;
}

static void check_for_cut(void *context)
{
    struct stripe *stripe = context;

    /* The end may be among the frames that wait for room. */
    take_due(stripe);
    if (wants_input(&stripe->channel) && !stripe->has_left_input
        && trunk_is_exhausted(stripe->trunk))
        channel_fail(&stripe->channel, "the connection was closed");
}

static void resume_reading(void *context)
{
    struct stripe *stripe = context;

    take_due(stripe);
    if (!wants_input(&stripe->channel))
        return;
    if (stripe->has_left_input)
        trunk_reread(stripe->trunk);
    else
        check_for_cut(stripe);
    stripe->has_left_input = false;
}

static void input_consumed(struct channel *channel, size_t)
{
    task_soon(((struct stripe *)channel)->reader);
}

static void trunk_broke(void *context, const char *why)
{
    channel_fail(context, why);
}

static void tick(void *context)
{
    struct stripe *stripe = context;

    trunk_tick(stripe->trunk, true);
    task_after(stripe->ticker, 1);
}

static void release(struct channel *channel)
{
    struct stripe *stripe = (struct stripe *)channel;

    trunk_destroy(stripe->trunk);
    while (stripe->chunks)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that HASH_DEL moves the head
        free_chunk(stripe, stripe->chunks);
    task_destroy(stripe->reader);
    task_destroy(stripe->ticker);
}

void stripe_add(struct channel *channel, struct channel *lane)
{
    trunk_add_lane(((struct stripe *)channel)->trunk, lane);
}

size_t stripe_missing_lanes(const struct channel *channel, size_t most)
{
    const struct trunk *trunk = ((const struct stripe *)channel)->trunk;
    size_t wanted = MIN(trunk_wanted_lanes(trunk), most), count = trunk_lane_count(trunk);

    return MAX(wanted, count) - count;
}

struct channel *stripe_open(struct channel *lane)
{
    static const struct channel_kind kind = {send_output, input_consumed, release};
    static const struct trunk_handlers handlers = {read_frame, trunk_has_room, nullptr,
                                                   check_for_cut, trunk_broke};
    struct stripe *stripe = xcalloc(1, sizeof *stripe);

    channel_init(&stripe->channel, lane->loop, &kind);
    stripe->trunk = trunk_create(lane->loop, nullptr, &handlers, stripe);
    stripe->reader = task_create(lane->loop, resume_reading, stripe);
    stripe->ticker = task_create(lane->loop, tick, stripe);
    task_after(stripe->ticker, 1);
    stripe_add(&stripe->channel, lane);
    return &stripe->channel;
}
