#include "gram/manager/network/connections.h"

#include "common/io/address.h"
#include "common/io/http.h"
#include "common/io/local_socket.h"
#include "common/io/socket_channel.h"
#include "common/io/stripe.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "gram/monitor_client.h"
#include "gram/spool/site_record.h"
#include "transport/overlay/dialer.h"
#include "transport/overlay/shape.h"

#include <signal.h>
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
    struct site_job *job;
    struct overlay *overlay;
    const struct connections_handlers *handlers;
    void *context;
    struct task *registry_watch, *api_watch;
    struct caller *callers;
    size_t caller_count;
    struct api_client *clients;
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

static void drop_client(void *context, UNUSED const char *why)
{
    struct api_client *client = context;

    DL_DELETE(client->connections->clients, client);
    site_job_wake(client->connections->job);
    http_destroy(client->http);
    free(client);
}

static struct api_client *admit_client(struct connections *connections, struct channel *connection,
                                       bool is_helper)
{
    static const struct http_handlers handlers = {serve_request, drop_client};
    struct api_client *client = xcalloc(1, sizeof *client);

    *client = (struct api_client){.connections = connections, .is_helper = is_helper};
    client->http = http_open(connection, &handlers, client);
    DL_APPEND(connections->clients, client);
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

bool connections_has_clients(const struct connections *connections)
{
    return connections->clients;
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
    const struct site_job *job = context;

    if (strcmp(who->job, job->name.text) != 0)
        return NULL;
    if (who->role == PSK_SITE && who->index < job->plan->site_count && who->index != job->site)
        return job->start.submission->link_key;
    if (who->role == PSK_LAUNCHER)
        return job->start.submission->launcher_key;
    return who->role == PSK_NODE || who->role == PSK_RANK ? job->node_key : NULL;
}

static void admit(struct connections *connections, struct channel *channel, struct psk_caller who)
{
    if (who.role == PSK_SITE)
        link_add_stream(overlay_link(connections->overlay, who.index), channel);
    else if (who.role == PSK_RANK)
        connections->handlers->rank_socket(connections->context, who.index,
                                           socket_channel_unwrap(channel));
    else if (who.role == PSK_LAUNCHER && who.index)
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
        caller->channel = NULL;
        admit(caller->connections, channel, *who);
    }
    drop_caller(caller);
}

static void answer_call(struct caller *caller, int socket)
{
    static const struct channel_handlers handlers = {handshake_progressed, NULL, drop_caller};
    struct site_job *job = caller->connections->job;

    caller->channel = socket_channel_open(job->loop, socket, psk_answer(find_key, job));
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
            raise(SIGTERM);
        drop_caller(caller);
        return;
    }
    answer_call(caller, socket);
}

static void accept_caller(void *context)
{
    struct connections *connections = context;
    struct event_base *loop = connections->job->loop;
    int delivery = accept4(connections->job->start.registry_socket, NULL, NULL, SOCK_CLOEXEC);

    if (delivery < 0)
        return;
    if (connections->caller_count == CALLER_MAX)
        drop_caller(connections->callers);
    struct caller *caller = xcalloc(1, sizeof *caller);
    bool direct = connections->job->start.login->kind != SITE_AGENT;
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
    int socket = accept4(connections->job->start.api_socket, NULL, NULL, SOCK_CLOEXEC);

    if (socket >= 0)
        admit_client(connections, socket_channel_open(connections->job->loop, socket, NULL), false);
}

/* A site behind an agent is sure to have an open port, so the other side dials first. */
static struct dialer *dial_site(const struct connections *connections, unsigned peer,
                                const char *host, int port)
{
    const struct site_job *job = connections->job;
    const struct plan *plan = job->plan;
    bool we_have_agent = plan->sites[job->site].port, it_has_agent = plan->sites[peer].port;
    struct psk_target target = {
        host, port, {.role = PSK_SITE, .index = job->site}, job->start.submission->link_key};
    struct error unknown;
    const struct shape *shape = shape_find(plan->overlay, (unsigned)plan->site_count, &unknown);
    /* If this version does not know the overlay's shape, do not dial; wait to be called. */
    unsigned streams =
        shape ? shape_streams(shape, job->site, peer, (unsigned)plan->site_count) : 0;

    if (!streams)
        return NULL;
    snprintf(target.caller.job, sizeof target.caller.job, "%s", plan_name_at(plan, peer).text);
    return dialer_create(job->loop, &target, overlay_link(connections->overlay, peer),
                         we_have_agent == it_has_agent ? job->site < peer : it_has_agent, streams);
}

int connections_port(const struct connections *connections)
{
    const struct manager_start *start = &connections->job->start;

    return start->login->kind != SITE_AGENT ? address_of_socket(start->registry_socket).port
                                            : start->login->port;
}

/* SSH_CONNECTION reads "CLIENT PORT SERVER PORT". */
void connections_announce(const struct connections *connections)
{
    const char *connection = getenv("SSH_CONNECTION");
    struct strv parts = {0};

    strv_split(&parts, connection ? connection : "", " ");
    if (connections->job->start.login->kind != SITE_AGENT && parts.count == 4)
        site_job_emit(connections->job,
                      MESSAGE(event_address, parts.items[2], connections_port(connections)));
    strv_clear(&parts);
}

void connections_hear_address(struct connections *connections, unsigned peer,
                              const struct event_address *address)
{
    struct site_job *job = connections->job;

    if (peer < job->plan->site_count && peer != job->site && !connections->dialers[peer]
        && !job->start.recovery)
        connections->dialers[peer] = dial_site(connections, peer, address->host, address->port);
}

void connections_review_link(struct connections *connections, unsigned peer)
{
    if (peer < connections->job->plan->site_count && connections->dialers[peer])
        dialer_review(connections->dialers[peer]);
}

struct connections *connections_create(struct site_job *job, struct overlay *overlay,
                                       const struct connections_handlers *handlers, void *context)
{
    struct connections *connections = xcalloc(1, sizeof *connections);

    *connections = (struct connections){
        .job = job, .overlay = overlay, .handlers = handlers, .context = context};
    connections->api_watch =
        task_on_readable(job->loop, job->start.api_socket, accept_session, connections);
    connections->dialers = xcalloc(job->plan->site_count, sizeof(struct dialer *));
    if (job->start.recovery)
        return connections;
    connections->registry_watch =
        task_on_readable(job->loop, job->start.registry_socket, accept_caller, connections);
    for (unsigned peer = 0; peer < job->plan->site_count; peer++)
        if (peer != job->site && job->plan->sites[peer].kind == SITE_AGENT)
            connections->dialers[peer] = dial_site(connections, peer, job->plan->sites[peer].host,
                                                   job->plan->sites[peer].port);
    return connections;
}

void connections_destroy(struct connections *connections)
{
    char *api_path = path_join(connections->job->start.folder, RECORD_API_SOCKET);

    unlink(api_path);
    free(api_path);
    for (struct caller *caller = connections->callers, *next; caller; caller = next) {
        next = caller->next;
        drop_caller(caller);
    }
    for (struct api_client *client = connections->clients, *next; client; client = next) {
        next = client->next;
        drop_client(client, NULL);
    }
    for (size_t peer = 0; peer < connections->job->plan->site_count; peer++)
        dialer_destroy(connections->dialers[peer]);
    task_destroy(connections->registry_watch);
    task_destroy(connections->api_watch);
    free(connections->dialers);
    free(connections);
}
