#include "transport/call.h"

#include "common/memory.h"
#include "common/wire.h"

static const double CALL_SECONDS = 5;

struct call {
    struct channel *wire;
    struct task *deadline;
    call_handler *handler;
    void *context;
};

static void end_call(struct call *call, const char *why)
{
    struct call was = *call;

    task_destroy(call->deadline);
    free(call);
    channel_watch(was.wire, NULL, NULL);
    was.handler(was.context, why ? NULL : was.wire, why);
    if (why)
        channel_destroy(was.wire);
}

static void progressed(void *context)
{
    struct call *call = context;

    if (call->wire->failure)
        end_call(call, call->wire->failure);
    else if (wire_is_established(call->wire))
        end_call(call, psk_authenticated(wire_tls(call->wire)) ? NULL : "it lacks the job's key");
}

static void timed_out(void *context)
{
    end_call(context, "it did not answer");
}

struct call *call_start(struct event_base *loop, const struct call_target *target,
                        call_handler *handler, void *context)
{
    static const struct channel_handlers handlers = {progressed, NULL, progressed};
    struct call *call = xcalloc(1, sizeof *call);

    call->wire =
        wire_dial(loop, target->host, target->port, psk_call(&target->caller, target->key));
    call->deadline = task_create(loop, timed_out, call);
    call->handler = handler;
    call->context = context;
    task_after(call->deadline, CALL_SECONDS);
    channel_watch(call->wire, &handlers, call);
    return call;
}

void call_cancel(struct call *call)
{
    if (!call)
        return;
    channel_destroy(call->wire);
    task_destroy(call->deadline);
    free(call);
}
