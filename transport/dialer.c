#include "transport/dialer.h"

#include "common/memory.h"
#include "common/wire.h"

#include <utlist.h>

/* One stream is held to its window per round trip; eight fill a fast WAN. */
enum { WIDE_STREAMS = 8 };
static const double HEAD_START_SECONDS = 0.25, CALL_SECONDS = 5, PAUSE_MAX_SECONDS = 2;

struct call {
    struct dialer *dialer;
    struct channel *channel;
    struct task *deadline;
    struct call *next;
};

struct dialer {
    struct event_base *loop;
    struct dialer_target target;
    struct link *link;
    struct task *dial;
    struct call *calls;
    bool eager, got_through;
    double pause;
};

/* Returns the call's channel. */
static struct channel *end_call(struct call *call)
{
    struct channel *channel = call->channel;

    LL_DELETE(call->dialer->calls, call);
    task_destroy(call->deadline);
    free(call);
    return channel;
}

static void call_failed(void *context)
{
    struct call *call = context;
    struct dialer *dialer = call->dialer;

    channel_destroy(end_call(call));
    dialer->pause = dialer->pause * 2 + 0.05;
    if (dialer->pause > PAUSE_MAX_SECONDS)
        dialer->pause = PAUSE_MAX_SECONDS;
    task_after(dialer->dial, dialer->pause);
}

static void call_progressed(void *context)
{
    struct call *call = context;
    struct dialer *dialer = call->dialer;

    if (!wire_is_established(call->channel))
        return;
    if (!psk_authenticated(wire_tls(call->channel))) {
        call_failed(call);
        return;
    }
    dialer->got_through = true;
    dialer->pause = 0;
    link_add_stream(dialer->link, end_call(call));
}

static void start_call(struct dialer *dialer)
{
    static const struct channel_handlers handlers = {call_progressed, NULL, call_failed};
    const struct dialer_target *target = &dialer->target;
    struct call *call = xcalloc(1, sizeof *call);

    call->dialer = dialer;
    call->channel =
        wire_dial(dialer->loop, target->host, target->port, psk_call(&target->caller, target->key));
    call->deadline = task_create(dialer->loop, call_failed, call);
    task_after(call->deadline, CALL_SECONDS);
    channel_watch(call->channel, &handlers, call);
    LL_PREPEND(dialer->calls, call);
}

static void dial_missing_streams(void *context)
{
    struct dialer *dialer = context;
    size_t streams = link_stream_count(dialer->link), calls;
    bool widen = streams && dialer->got_through && link_wants_streams(dialer->link);
    struct call *call;

    LL_COUNT(dialer->calls, call, calls);
    for (size_t have = streams + calls; have < (widen ? WIDE_STREAMS : 1); have++)
        start_call(dialer);
}

void dialer_review(struct dialer *dialer)
{
    if (task_is_pending(dialer->dial))
        return;
    if (dialer->eager || dialer->got_through)
        task_soon(dialer->dial);
    else
        task_after(dialer->dial, HEAD_START_SECONDS);
}

struct dialer *dialer_create(struct event_base *loop, const struct dialer_target *target,
                             struct link *link, bool eager)
{
    struct dialer *dialer = xcalloc(1, sizeof *dialer);

    *dialer = (struct dialer){.loop = loop, .target = *target, .link = link, .eager = eager};
    dialer->dial = task_create(loop, dial_missing_streams, dialer);
    dialer_review(dialer);
    return dialer;
}

void dialer_destroy(struct dialer *dialer)
{
    if (!dialer)
        return;
    while (dialer->calls)
        channel_destroy(end_call(dialer->calls));
    task_destroy(dialer->dial);
    free(dialer);
}
