/* A two-way stream of bytes on the event loop: a socket, a TLS connection or an HTTP/2 stream.
 *
 * The owner takes bytes from `input` and appends to `output`; nothing else is needed to move them.
 * Input is bounded: a channel whose owner leaves bytes there stops reading. Output is bounded by
 * the owner, who writes bulk data only while channel_has_room(). */
#ifndef COMMON_IO_CHANNEL_H
#define COMMON_IO_CHANNEL_H

#include "common/io/loop.h"

#include <event2/buffer.h>
#include <stdint.h>

/* Handlers run from the loop, never from inside another call, and may destroy any channel.
 * Each may be nullptr. */
struct channel_handlers {
    task_function *readable; /* input grew or ended */
    task_function *writable; /* output was sent, and there is room again */
    task_function *failed;   /* comes last, and `failure` says why; the owner must still destroy */
};

struct channel {
    struct evbuffer *input, *output;
    bool input_ended;  /* the other side has finished, and `input` holds all that is left */
    bool output_ended; /* channel_end() was called */
    char *failure;
    uint64_t received; /* bytes so far */

    /* The rest is for channel.c and the kinds of channel. */
    struct event_base *loop;
    const struct channel_kind *kind;
    const struct channel_handlers *handlers;
    void *context;
    struct task *notifier, *linger;
    unsigned notices;
    size_t input_limit, output_limit;
    struct iovec target; /* what channel_fill() has yet to fill */
    bool end_sent;
};

/* Set the channel's handlers, in place of any earlier ones. They are told at once of input that is
 * waiting. */
void channel_watch(struct channel *channel, const struct channel_handlers *handlers, void *context);

bool channel_has_room(const struct channel *channel);

/* Whether the input has ended and all of it was taken. */
bool channel_is_exhausted(const struct channel *channel);

/* Keep reading until `input` holds at least `size` bytes, which is at most CHANNEL_EXPECT_MAX. */
void channel_expect(struct channel *channel, size_t size);
enum { CHANNEL_EXPECT_MAX = 4 << 20 };

/* Direct the next `size` bytes of input to `place`, where a socket can put them without a copy.
 * Until channel_fill() returns true, `place` must stay valid, and nothing else may take input. */
void channel_aim(struct channel *channel, void *place, size_t size);

/* Move waiting input to the place given to channel_aim(). Returns whether that place is full. */
bool channel_fill(struct channel *channel);

/* Call the `readable` handler again: for an owner who left input and can now take it. */
void channel_reread(struct channel *channel);

/* Try to send the output at once, without waiting for the loop, to learn how much is taken. */
void channel_flush(struct channel *channel);

/* Tell the other side that we have finished, once the output is sent. Reading goes on. */
void channel_end(struct channel *channel);

/* Give the channel up: it sends its output, waits briefly for the other side to finish, and then
 * destroys itself. Accepts nullptr. */
void channel_close(struct channel *channel);

/* Destroy the channel at once, with any unsent output. Accepts nullptr. */
void channel_destroy(struct channel *channel);

/* Destroy the channel in `*slot` and leave nullptr there. */
void channel_drop(struct channel **slot);

/* For the kinds of channel, each of which embeds a struct channel at its start. */

struct channel_kind {
    void (*send)(struct channel *channel);                  /* there is output, or it has ended */
    void (*consumed)(struct channel *channel, size_t size); /* input was taken, or is wanted */
    void (*release)(struct channel *channel); /* free all but the struct's own memory */
};

enum channel_notice {
    CHANNEL_SEND = 1,
    CHANNEL_READABLE = 2,
    CHANNEL_WRITABLE = 4,
    CHANNEL_FAILED = 8
};

void channel_init(struct channel *channel, struct event_base *loop,
                  const struct channel_kind *kind);
void channel_notify(struct channel *channel, enum channel_notice notice);

/* Have channel_has_room() fail sooner than usual, at about `size` bytes. */
void channel_limit_output(struct channel *channel, size_t size);

/* Only the first reason is kept. */
void channel_fail(struct channel *channel, const char *why);

#endif
