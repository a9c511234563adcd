#include "transport/overlay/psk_connect.h"

#include "common/io/socket_channel.h"
#include "common/util/memory.h"

static const double CALL_SECONDS = 5;

struct psk_connect {
    struct channel *channel;
    struct task *deadline;
    psk_connect_handler *handler;
    void *context;
};

static void end_call(struct psk_connect *call, const char *why)
{
    struct psk_connect was = *call;

    task_destroy(call->deadline);
    free(call);
    channel_watch(was.channel, nullptr, nullptr);
    was.handler(was.context, why ? nullptr : was.channel, why);
    if (why)
        channel_destroy(was.channel);
}

static void progressed(void *context)
{
    struct psk_connect *call = context;

    if (call->channel->failure)
        end_call(call, call->channel->failure);
    else if (socket_channel_is_established(call->channel))
        end_call(call, psk_authenticated(socket_channel_tls(call->channel))
                           ? nullptr
                           : "it lacks the job's key");
}

static void timed_out(void *context)
{
    end_call(context, "it did not answer");
}

struct psk_connect *psk_connect_start(struct event_base *loop, const struct psk_target *target,
                                      psk_connect_handler *handler, void *context)
{
    static const struct channel_handlers handlers = {progressed, nullptr, progressed};
    struct psk_connect *call = xcalloc(1, sizeof *call);

    call->channel = socket_channel_dial(loop, target->host, target->port,
                                        psk_call(&target->caller, target->key));
    call->deadline = task_create(loop, timed_out, call);
    call->handler = handler;
    call->context = context;
    task_after(call->deadline, CALL_SECONDS);
    channel_watch(call->channel, &handlers, call);
    return call;
}

void psk_connect_cancel(struct psk_connect *call)
{
    if (!call)
        return;
    channel_destroy(call->channel);
    task_destroy(call->deadline);
    free(call);
}
