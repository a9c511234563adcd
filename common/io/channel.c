#include "common/io/channel.h"

#include "common/util/memory.h"

#include <sys/param.h>

enum {
    INPUT_LIMIT = 512 << 10,
    OUTPUT_ROOM = 256 << 10,
    OUTPUT_ROOM_MIN = 4 << 10,
    LINGER_SECONDS = 3
};

void channel_notify(struct channel *channel, enum channel_notice notice)
{
    channel->notices |= notice;
    task_soon(channel->notifier);
}

void channel_fail(struct channel *channel, const char *why)
{
    if (channel->failure)
        return;
    channel->failure = xstrdup(why);
    channel_notify(channel, CHANNEL_FAILED);
}

static task_function *handler_for(const struct channel *channel, unsigned notice)
{
    if (!channel->handlers)
        return nullptr;
    if (notice == CHANNEL_READABLE)
        return channel->handlers->readable;
    if (notice == CHANNEL_WRITABLE)
        return channel_has_room(channel) ? channel->handlers->writable : nullptr;
    return channel->handlers->failed;
}

void channel_flush(struct channel *channel)
{
    if (!channel->failure)
        channel->kind->send(channel);
}

/* One notice a call, so that a handler is the last to touch the channel and may destroy it. */
static void deliver_notice(void *context)
{
    struct channel *channel = context;
    unsigned notice = channel->notices & -channel->notices;

    channel->notices &= ~notice;
    if (channel->notices)
        task_soon(channel->notifier);
    if (notice == CHANNEL_SEND) {
        channel_flush(channel);
        return;
    }
    task_function *handler = notice ? handler_for(channel, notice) : nullptr;
    if (handler)
        handler(channel->context);
}

static void input_changed(struct evbuffer *, const struct evbuffer_cb_info *change, void *context)
{
    struct channel *channel = context;

    if (change->n_deleted)
        channel->kind->consumed(channel, change->n_deleted);
    channel->received += change->n_added;
    if (change->n_added)
        channel_notify(channel, CHANNEL_READABLE);
}

static void output_changed(struct evbuffer *, const struct evbuffer_cb_info *change, void *context)
{
    if (change->n_added)
        channel_notify(context, CHANNEL_SEND);
    if (change->n_deleted)
        channel_notify(context, CHANNEL_WRITABLE);
}

void channel_init(struct channel *channel, struct event_base *loop, const struct channel_kind *kind)
{
    *channel = (struct channel){
        .input = xcheck(evbuffer_new()),
        .output = xcheck(evbuffer_new()),
        .loop = loop,
        .kind = kind,
        .notifier = task_create(loop, deliver_notice, channel),
        .input_limit = INPUT_LIMIT,
        .output_limit = OUTPUT_ROOM,
    };
    evbuffer_add_cb(channel->input, input_changed, channel);
    evbuffer_add_cb(channel->output, output_changed, channel);
}

void channel_watch(struct channel *channel, const struct channel_handlers *handlers, void *context)
{
    channel->handlers = handlers;
    channel->context = context;
    channel_reread(channel);
    if (channel->failure)
        channel_notify(channel, CHANNEL_FAILED);
}

bool channel_has_room(const struct channel *channel)
{
    return evbuffer_get_length(channel->output) < channel->output_limit;
}

void channel_limit_output(struct channel *channel, size_t size)
{
    channel->output_limit = MAX(MIN(size, OUTPUT_ROOM), OUTPUT_ROOM_MIN);
}

bool channel_is_exhausted(const struct channel *channel)
{
    return channel->input_ended && evbuffer_get_length(channel->input) == 0;
}

void channel_expect(struct channel *channel, size_t size)
{
    if (size <= channel->input_limit)
        return;
    channel->input_limit = size;
    channel->kind->consumed(channel, 0);
}

void channel_aim(struct channel *channel, void *place, size_t size)
{
    channel->target = (struct iovec){place, size};
}

bool channel_fill(struct channel *channel)
{
    struct iovec *target = &channel->target;
    int moved = evbuffer_remove(channel->input, target->iov_base, target->iov_len);

    channel_aim(channel, (char *)target->iov_base + moved, target->iov_len - (size_t)moved);
    return target->iov_len == 0;
}

void channel_reread(struct channel *channel)
{
    channel_notify(channel, CHANNEL_READABLE);
}

void channel_end(struct channel *channel)
{
    if (channel->output_ended)
        return;
    channel->output_ended = true;
    channel_notify(channel, CHANNEL_SEND);
}

static void destroy_closed(void *context)
{
    channel_destroy(context);
}

/* Closing a socket with unread input resets it, which can lose the last bytes that we sent. */
static void continue_closing(void *context)
{
    struct channel *channel = context;

    evbuffer_drain(channel->input, evbuffer_get_length(channel->input));
    if (channel->end_sent && channel->input_ended)
        channel_destroy(channel);
    else if (channel->end_sent && !task_is_pending(channel->linger))
        task_after(channel->linger, LINGER_SECONDS);
}

void channel_close(struct channel *channel)
{
    static const struct channel_handlers closing = {continue_closing, continue_closing,
                                                    destroy_closed};

    if (!channel)
        return;
    channel->linger = task_create(channel->loop, destroy_closed, channel);
    channel_end(channel);
    channel_watch(channel, &closing, channel);
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    channel->kind->release(channel);
    evbuffer_free(channel->input);
    evbuffer_free(channel->output);
    task_destroy(channel->notifier);
    task_destroy(channel->linger);
    free(channel->failure);
    free(channel);
}

void channel_drop(struct channel **slot)
{
    channel_destroy(*slot);
    *slot = nullptr;
}
