#include "gram/gateway/connections.h"

#include "common/io/http.h"
#include "common/io/local_socket.h"
#include "common/io/socket_channel.h"
#include "common/io/stripe.h"
#include "common/util/memory.h"
#include "gram/monitor_client.h"
#include "transport/overlay/dialer.h"
#include "transport/overlay/shape.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

enum { CALLER_MAX = 512 };
static const double HANDSHAKE_SECONDS = 10;

/* A connection that is not yet authenticated. Behind an agent, its socket first has to arrive over
 * `delivery`, a Unix socket. */
struct caller {
    struct connections *connections;
    int delivery;
    struct task *delivered, *deadline;
    struct channel *channel;
    struct caller *prev, *next;
};

struct api_client {
    struct connections *connections;
    struct http *http;
    bool is_helper;
    struct channel *stripe; /* belongs to `http` */
    unsigned stripe_number; /* 0 if it has none */
    struct api_client *prev, *next;
};

struct connections {
    struct event_base *loop;
    const struct gateway_setup *setup;
    const struct plan *plan;
    unsigned site;
    struct overlay *overlay;
    const struct connections_handlers *handlers;
    void *context;
    struct task *registry_watch, *api_watch;
    struct caller *callers;
    size_t caller_count;
    struct api_client *clients;
    size_t client_count;
    struct dialer **dialers; /* by site */
};

static void serve_request(void *context, struct channel *stream)
{
    struct api_client *client = context;
    const struct connections *connections = client->connections;

    if (client->is_helper)
        connections->handlers->helper_request(connections->context, stream);
    else
        connections->handlers->owner_request(connections->context, stream);
}

/* The caller sees to its HTTP/2 connection. */
static void forget_client(struct api_client *client)
{
    struct connections *connections = client->connections;

    DL_DELETE(connections->clients, client);
    connections->client_count--;
    free(client);
    connections->handlers->clients_changed(connections->context);
}

static void drop_client(void *context, const char *)
{
    struct api_client *client = context;

    http_destroy(client->http);
    forget_client(client);
}

static struct api_client *admit_client(struct connections *connections, struct channel *connection,
                                       bool is_helper)
{
    static const struct http_handlers handlers = {serve_request, drop_client};
    struct api_client *client = xcalloc(1, sizeof *client);

    *client = (struct api_client){.connections = connections, .is_helper = is_helper};
    client->http = http_open(connection, &handlers, client);
    DL_APPEND(connections->clients, client);
    connections->client_count++;
    connections->handlers->clients_changed(connections->context);
    return client;
}

static void admit_lane(struct connections *connections, struct channel *channel, unsigned number)
{
    struct api_client *client;

    DL_SEARCH_SCALAR(connections->clients, client, stripe_number, number);
    if (client) {
        stripe_add(client->stripe, channel);
        return;
    }
    struct channel *stripe = stripe_open(channel);
    client = admit_client(connections, stripe, false);
    client->stripe = stripe;
    client->stripe_number = number;
    http_widen(client->http);
}

size_t connections_count_clients(const struct connections *connections)
{
    return connections->client_count;
}

void connections_admit_helper(struct connections *connections, struct channel *connection)
{
    admit_client(connections, connection, true);
}

static void drop_caller(void *context)
{
    struct caller *caller = context;

    DL_DELETE(caller->connections->callers, caller);
    caller->connections->caller_count--;
    channel_destroy(caller->channel);
    task_destroy(caller->delivered);
    task_destroy(caller->deadline);
    if (caller->delivery >= 0)
        close(caller->delivery);
    free(caller);
}

static const char *find_key(void *context, const struct psk_caller *who)
{
    const struct connections *connections = context;
    const struct submission *submission = connections->setup->submission;

    if (strcmp(who->job, plan_name_at(connections->plan, connections->site).text) != 0)
        return nullptr;
    if (who->role == PSK_SITE && who->index < connections->plan->site_count
        && who->index != connections->site)
        return submission->link_key;
    if ((who->role == PSK_LAUNCHER && !who->index) || (who->role == PSK_WIDE && who->index))
        return submission->launcher_key;
    return who->role == PSK_NODE || who->role == PSK_RANK ? connections->setup->node_key : nullptr;
}

static void admit(struct connections *connections, struct channel *channel, struct psk_caller who)
{
    if (who.role == PSK_SITE)
        link_add_stream(overlay_link(connections->overlay, who.index), channel);
    else if (who.role == PSK_RANK)
        connections->handlers->rank_socket(connections->context, who.index,
                                           socket_channel_unwrap(channel));
    else if (who.role == PSK_WIDE)
        admit_lane(connections, channel, who.index);
    else
        admit_client(connections, channel, who.role == PSK_NODE);
}

static void handshake_progressed(void *context)
{
    struct caller *caller = context;
    struct channel *channel = caller->channel;

    if (!socket_channel_is_established(channel))
        return;
    const struct psk_caller *who = psk_authenticated(socket_channel_tls(channel));
    if (who) {
        caller->channel = nullptr;
        admit(caller->connections, channel, *who);
    }
    drop_caller(caller);
}

static void answer_call(struct caller *caller, int socket)
{
    static const struct channel_handlers handlers = {handshake_progressed, nullptr, drop_caller};
    struct connections *connections = caller->connections;

    caller->channel =
        socket_channel_open(connections->loop, socket, psk_answer(find_key, connections));
    channel_watch(caller->channel, &handlers, caller);
}

static void take_delivery(void *context)
{
    struct caller *caller = context;
    int socket;
    char kind = 0;

    task_cancel(caller->delivered);
    if (local_socket_receive(caller->delivery, &kind, 1, &socket) <= 0 || socket < 0) {
        if (kind == MONITOR_CANCEL)
            caller->connections->handlers->cancelled(caller->connections->context);
        drop_caller(caller);
        return;
    }
    answer_call(caller, socket);
}

static void accept_caller(void *context)
{
    struct connections *connections = context;
    struct event_base *loop = connections->loop;
    int delivery = accept4(connections->setup->registry_socket, nullptr, nullptr, SOCK_CLOEXEC);

    if (delivery < 0)
        return;
    if (connections->caller_count == CALLER_MAX)
        drop_caller(connections->callers);
    struct caller *caller = xcalloc(1, sizeof *caller);
    bool direct = !connections->setup->has_agent;
    *caller = (struct caller){.connections = connections, .delivery = direct ? -1 : delivery};
    if (direct)
        answer_call(caller, delivery);
    else
        caller->delivered = task_on_readable(loop, delivery, take_delivery, caller);
    caller->deadline = task_create(loop, drop_caller, caller);
    task_after(caller->deadline, HANDSHAKE_SECONDS);
    DL_APPEND(connections->callers, caller);
    connections->caller_count++;
}

/* The socket is in the job's folder, which only the account can enter. */
static void accept_session(void *context)
{
    struct connections *connections = context;
    int socket = accept4(connections->setup->api_socket, nullptr, nullptr, SOCK_CLOEXEC);

    if (socket >= 0)
        admit_client(connections, socket_channel_open(connections->loop, socket, nullptr), false);
}

/* A site behind an agent is sure to have an open port, so the other side dials first. */
static struct dialer *dial_site(const struct connections *connections, unsigned peer,
                                const char *host, int port)
{
    const struct plan *plan = connections->plan;
    const unsigned site = connections->site;
    bool we_have_agent = plan->sites[site].port, it_has_agent = plan->sites[peer].port;
    struct psk_target target = {
        host, port, {.role = PSK_SITE, .index = site}, connections->setup->submission->link_key};
    struct error unknown;
    const struct shape *shape = shape_find(plan->overlay, (unsigned)plan->site_count, &unknown);
    /* If this version does not know the overlay's shape, do not dial; wait to be called. */
    unsigned streams = shape ? shape_streams(shape, site, peer, (unsigned)plan->site_count) : 0;

    if (!streams)
        return nullptr;
    snprintf(target.caller.job, sizeof target.caller.job, "%s", plan_name_at(plan, peer).text);
    return dialer_create(connections->loop, &target, overlay_link(connections->overlay, peer),
                         we_have_agent == it_has_agent ? site < peer : it_has_agent, streams);
}

void connections_hear_address(struct connections *connections, unsigned peer,
                              const struct event_address *address)
{
    if (peer < connections->plan->site_count && peer != connections->site
        && !connections->dialers[peer] && connections->registry_watch)
        connections->dialers[peer] = dial_site(connections, peer, address->host, address->port);
}

void connections_review_link(struct connections *connections, unsigned peer)
{
    if (peer < connections->plan->site_count && connections->dialers[peer])
        dialer_review(connections->dialers[peer]);
}

struct connections *connections_create(struct event_base *loop, const struct gateway_setup *setup,
                                       struct overlay *overlay,
                                       const struct connections_handlers *handlers, void *context)
{
    const struct plan *plan = &setup->submission->plan;
    struct connections *connections = xcalloc(1, sizeof *connections);

    *connections = (struct connections){.loop = loop,
                                        .setup = setup,
                                        .plan = plan,
                                        .site = setup->submission->site,
                                        .overlay = overlay,
                                        .handlers = handlers,
                                        .context = context};
    connections->api_watch = task_on_readable(loop, setup->api_socket, accept_session, connections);
    connections->dialers = xcalloc(plan->site_count, sizeof(struct dialer *));
    if (setup->registry_socket < 0)
        return connections;
    connections->registry_watch =
        task_on_readable(loop, setup->registry_socket, accept_caller, connections);
    for (unsigned peer = 0; peer < plan->site_count; peer++)
        if (peer != connections->site && plan->sites[peer].kind == SITE_AGENT)
            connections->dialers[peer] =
                dial_site(connections, peer, plan->sites[peer].host, plan->sites[peer].port);
    return connections;
}

void connections_stop(struct connections *connections)
{
    for (struct caller *caller = connections->callers, *next; caller; caller = next) {
        next = caller->next;
        drop_caller(caller);
    }
    for (size_t peer = 0; peer < connections->plan->site_count; peer++) {
        dialer_destroy(connections->dialers[peer]);
        connections->dialers[peer] = nullptr;
    }
    task_destroy(connections->registry_watch);
    task_destroy(connections->api_watch);
    connections->registry_watch = connections->api_watch = nullptr;
    if (connections->setup->registry_socket >= 0)
        close(connections->setup->registry_socket);
    close(connections->setup->api_socket);
}

void connections_close_idle(struct connections *connections)
{
    for (struct api_client *client = connections->clients, *next; client; client = next) {
        next = client->next;
        if (http_has_output(client->http))
            continue;
        http_close(client->http);
        forget_client(client);
    }
}

void connections_destroy(struct connections *connections)
{
    for (struct api_client *client = connections->clients, *next; client; client = next) {
        next = client->next;
        drop_client(client, nullptr);
    }
    free(connections->dialers);
    free(connections);
}
