#include "gram/manager/network/gateway_client.h"

#include "common/io/frame.h"
#include "common/io/local_socket.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gram/manager/network/lease.h"

#include <unistd.h>

struct gateway_client {
    struct site_job *job;
    const struct gateway_client_handlers *handlers;
    void *context;
    struct http *http;       /* nullptr once the gateway has gone */
    struct channel *control; /* nullptr until its first request, and then too */
    struct evbuffer *unsent; /* what was said before that request */
    struct event_done tally;
    bool tally_is_asked, has_tally;
};

static void flush(struct gateway_client *client)
{
    if (client->control)
        evbuffer_add_buffer(client->control->output, client->unsent);
    else if (!client->http)
        evbuffer_drain(client->unsent, evbuffer_get_length(client->unsent));
}

void gateway_client_broadcast(struct gateway_client *client, const char *text, size_t size)
{
    frame_put(client->unsent, (struct frame){GATEWAY_EVENT, 0, (uint32_t)size}, text);
    flush(client);
}

void gateway_client_tell(struct gateway_client *client, json_t *message)
{
    frame_put_json(client->unsent, GATEWAY_MESSAGE, 0, message);
    flush(client);
}

void gateway_client_hand_over(struct gateway_client *client, uint32_t slot, int socket)
{
    if (local_socket_send(client->job->start.handover_socket, &slot, sizeof slot, socket) < 0)
        site_job_fail(client->job, REASON_SITE, EXIT_GRIDRUN,
                      "cannot pass a socket to the job's gateway: %m; run the job again");
    close(socket);
}

const struct event_done *gateway_client_tally(struct gateway_client *client)
{
    if (client->has_tally || !client->http || client->job->plan->site_count == 1)
        return &client->tally;
    if (!client->tally_is_asked)
        gateway_client_tell(client, MESSAGE(gateway_tally, false));
    client->tally_is_asked = true;
    return nullptr;
}

/* Returns false if the message is malformed. */
static bool take_message(struct gateway_client *client, json_t *json, struct error *err)
{
    struct site_network *network = &client->job->network;
    struct gateway_stall stall;

    if (MESSAGE_IS(gateway_status, json)) {
        CLEAR(gateway_status, &network->status);
        return DECODE(gateway_status, json, &network->status, err) == 0;
    }
    site_job_wake(client->job);
    if (MESSAGE_IS(gateway_callers, json))
        return DECODE(gateway_callers, json, &network->callers, err) == 0;
    if (MESSAGE_IS(event_done, json) && !client->has_tally) {
        client->has_tally = true;
        return DECODE(event_done, json, &client->tally, err) == 0;
    }
    if (EVENT_READ(gateway_stall, json, &stall)) {
        lease_hear_stall(client->job, &stall);
        CLEAR(gateway_stall, &stall);
    }
    if (MESSAGE_IS(event_relaying, json))
        site_job_emit(client->job, json_incref(json));
    if (MESSAGE_IS(gateway_cancel, json))
        client->handlers->cancelled(client->context);
    return true;
}

static void take_frames(struct gateway_client *client)
{
    struct channel *control = client->control;
    struct frame frame;
    struct error err;

    while (control && frame_take(control, &frame)) {
        if (frame.type == GATEWAY_EVENT) {
            client->handlers->heard(client->context, frame.number,
                                    (const char *)evbuffer_pullup(control->input, frame.size),
                                    frame.size);
            evbuffer_drain(control->input, frame.size);
            continue;
        }
        json_t *message = frame_take_json(control, &frame);
        if (!take_message(client, message, &err))
            channel_fail(control, err.text);
        json_decref(message);
    }
}

static void lose_gateway(void *context)
{
    struct gateway_client *client = context;

    take_frames(client);
    channel_drop(&client->control);
    http_destroy(client->http);
    client->http = nullptr;
    client->job->network.is_down = true;
    client->job->network.callers.clients = 0;
    client->handlers->lost(client->context);
    site_job_wake(client->job);
}

static void control_readable(void *client)
{
    take_frames(client);
}

static void connection_closed(void *client, const char *)
{
    lose_gateway(client);
}

static void serve_request(void *context, struct channel *stream)
{
    static const struct channel_handlers handlers = {control_readable, nullptr, lose_gateway};
    struct gateway_client *client = context;

    if (!client->control) {
        client->control = stream;
        rest_accept(stream);
        channel_watch(stream, &handlers, client);
        flush(client);
    } else if (text_after(http_path(stream), GATEWAY_OWNER_PATH)) {
        client->handlers->owner_request(client->context, stream);
    } else {
        client->handlers->helper_request(client->context, stream);
    }
}

struct gateway_client *gateway_client_create(struct site_job *job,
                                             const struct gateway_client_handlers *handlers,
                                             void *context)
{
    static const struct http_handlers for_http = {serve_request, connection_closed};
    struct gateway_client *client = xcalloc(1, sizeof *client);

    *client = (struct gateway_client){
        .job = job, .handlers = handlers, .context = context, .unsent = xcheck(evbuffer_new())};
    client->http = http_open(socket_channel_open(job->loop, job->start.gateway_socket, nullptr),
                             &for_http, client);
    http_lift_request_limit(client->http);
    return client;
}

void gateway_client_destroy(struct gateway_client *client)
{
    channel_destroy(client->control);
    http_destroy(client->http);
    close(client->job->start.handover_socket);
    evbuffer_free(client->unsent);
    CLEAR(event_done, &client->tally);
    CLEAR(gateway_status, &client->job->network.status);
    free(client);
}
