#include "gram/gateway/requests.h"

#include "common/io/frame.h"
#include "common/io/rest.h"
#include "common/io/splice.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gram/gateway_protocol.h"

#include <utlist.h>

/* A request, and the one to the manager that stands for it. */
struct passage {
    struct requests *requests;
    struct channel *client, *manager;
    struct passage *prev, *next;
};

struct requests {
    struct plan_name job;
    struct link *launcher_link;
    struct rate_cap *cap;
    struct passage *controls; /* the helpers' control streams */
};

static struct channel *repeat_request(struct http *manager, const struct channel *stream)
{
    return http_request(manager, http_method(stream), http_path(stream));
}

static struct passage *open_passage(struct requests *requests, struct http *manager,
                                    struct channel *stream, const struct channel_handlers *handlers)
{
    struct passage *passage = xcalloc(1, sizeof *passage);

    *passage = (struct passage){
        .requests = requests, .client = stream, .manager = repeat_request(manager, stream)};
    channel_watch(passage->client, handlers, passage);
    channel_watch(passage->manager, handlers, passage);
    return passage;
}

static void await_answer(void *context)
{
    struct passage *passage = context;
    struct channel *client = passage->client, *manager = passage->manager;

    if (!splice_request(client, manager)) {
        if (!client->failure && !manager->failure)
            return;
        channel_destroy(client);
        channel_destroy(manager);
    }
    free(passage);
}

static void pass_on(struct requests *requests, struct http *manager, struct channel *stream)
{
    static const struct channel_handlers handlers = {await_answer, await_answer, await_answer};

    open_passage(requests, manager, stream, &handlers);
}

/* The manager's messages go on whole, so that ours can go between them. */
static void relay_control(void *context)
{
    struct passage *passage = context;
    struct channel *client = passage->client, *manager = passage->manager;
    struct frame frame;

    splice_move(client, manager);
    while (channel_has_room(client) && frame_peek(manager, &frame))
        evbuffer_remove_buffer(manager->input, client->output, FRAME_HEADER_SIZE + frame.size);
    if (channel_is_exhausted(manager)) {
        channel_close(client);
        channel_close(manager);
    } else if (client->failure || manager->failure) {
        channel_destroy(client);
        channel_destroy(manager);
    } else {
        return;
    }
    DL_DELETE(passage->requests->controls, passage);
    free(passage);
}

void requests_tell_helpers(struct requests *requests, json_t *message)
{
    struct passage *passage;

    DL_FOREACH (requests->controls, passage)
        if (channel_has_room(passage->client))
            frame_put_json(passage->client->output, 0, 0, json_incref(message));
    json_decref(message);
}

/* A control stream is accepted at once. If the manager then refuses it, it breaks, which a helper
 * takes the same way. */
void requests_serve_helper(struct requests *requests, struct http *manager, struct channel *stream)
{
    static const struct channel_handlers handlers = {relay_control, relay_control, relay_control};
    static const struct rest_route control[] = {{"POST", "/nodes/*/control", false, nullptr}, {}};

    if (text_after(http_path(stream), GATEWAY_OWNER_PATH)) {
        rest_refuse(stream, 404, "this connection serves only a node helper");
    } else if (rest_has_route(stream, http_path(stream), control)) {
        struct passage *passage = open_passage(requests, manager, stream, &handlers);
        DL_APPEND(requests->controls, passage);
        rest_accept(stream);
    } else {
        pass_on(requests, manager, stream);
    }
}

void requests_serve_owner(struct requests *requests, struct http *manager, struct channel *stream)
{
    static const struct rest_route link[] = {{"POST", "/link", false, nullptr}, {}};
    const char *name = text_after(http_path(stream), GATEWAY_OWNER_PATH);
    const char *path = name ? text_after(name, requests->job.text) : nullptr;

    if (!path) {
        rest_refuse(stream, 404, "this connection serves only the job %s", requests->job.text);
    } else if (rest_has_route(stream, path, link)) {
        /* The manager must learn of a new link before the requests that follow it. */
        channel_close(repeat_request(manager, stream));
        rest_accept(stream);
        link_replace_streams(requests->launcher_link, stream);
    } else {
        if (requests->cap->bytes_per_second)
            http_cap_stream(stream, requests->cap);
        pass_on(requests, manager, stream);
    }
}

struct requests *requests_create(struct plan_name job, struct link *launcher_link,
                                 struct rate_cap *cap)
{
    struct requests *requests = xcalloc(1, sizeof *requests);

    *requests = (struct requests){.job = job, .launcher_link = launcher_link, .cap = cap};
    return requests;
}

void requests_destroy(struct requests *requests)
{
    free(requests);
}
