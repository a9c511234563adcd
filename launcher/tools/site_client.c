#include "launcher/tools/site_client.h"

#include "common/io/socket_channel.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "launcher/site/sign_on.h"
#include "launcher/site/site_connection.h"
#include "launcher/site/ssh_login.h"
#include "proxy/gsi.h"

#include <string.h>

static const double ANSWER_SECONDS = 10;

struct site_client {
    struct event_base *loop;
    char *name;
    struct site_route route;
    struct ssh_login ssh;
    struct http *http;
    struct channel *channel; /* belongs to `http` */
    struct task *deadline;
    double silence_limit, answer_seconds;
    uint64_t received_at_check;
    struct error failure;
    json_t *refusal;
};

/* A command that tries again after a break must not do so after a refused ssh login. */
static struct {
    char *contact;
    struct error why;
} last_refusal;

static void closed(void *context, const char *why)
{
    struct site_client *client = context;

    if (client->ssh.channel)
        ssh_explain(&client->ssh, &client->failure);
    else
        site_connection_explain(client->channel, client->route.contact.host,
                                client->route.contact.port, why, &client->failure);
    if (ssh_is_refused(&client->ssh)) {
        replace_text(&last_refusal.contact, xstrdup(client->name));
        last_refusal.why = client->failure;
    }
    task_cancel(client->deadline);
    ssh_clear(&client->ssh);
    http_destroy(client->http);
    client->http = nullptr;
}

static void check_answered(void *context)
{
    struct site_client *client = context;
    bool is_busy = ssh_is_busy(&client->ssh);

    if (is_busy)
        task_after(client->deadline, 3 * ANSWER_SECONDS);
    else if (client->channel->received == client->received_at_check)
        channel_fail(client->channel, "it did not answer");
    else if (client->silence_limit)
        task_after(client->deadline, client->silence_limit);
    client->received_at_check = is_busy ? 0 : client->channel->received;
}

static void show_login(void *context, const char *line)
{
    log_line("site %s: %s", ((const struct site_client *)context)->name, line);
}

static SSL *make_tls(const struct contact *contact, struct error *err)
{
    struct sign_on sign_on = {};
    SSL *tls = sign_on_load(&sign_on, err) < 0
                   ? nullptr
                   : gsi_client_connection(sign_on.tls, contact->host, contact->subject);

    sign_on_clear(&sign_on);
    return tls;
}

struct site_client *site_client_open(struct event_base *loop, const char *contact,
                                     struct error *err)
{
    static const struct http_handlers handlers = {nullptr, closed};
    SSL *tls = nullptr;

    if (last_refusal.contact && strcmp(last_refusal.contact, contact) == 0) {
        error_format(err, "site %s: %s", contact, last_refusal.why.text);
        return nullptr;
    }
    struct site_client *client = xcalloc(1, sizeof *client);
    if (sites_conf_resolve(contact, &client->route.contact, &client->route.defaults, err) < 0
        || (client->route.contact.kind == SITE_AGENT
            && !(tls = make_tls(&client->route.contact, err)))) {
        site_client_destroy(client);
        return nullptr;
    }
    client->loop = loop;
    client->answer_seconds = 3 * ANSWER_SECONDS;
    client->name = xstrdup(contact);
    if (tls) {
        client->channel =
            socket_channel_dial(loop, client->route.contact.host, client->route.contact.port, tls);
        client->http = http_open(client->channel, &handlers, client);
    } else {
        const struct ssh_request request = {
            .route = &client->route, .may_ask = true, .show = show_login};
        client->http = ssh_open(&client->ssh, loop, &request, &handlers, client);
        client->channel = client->ssh.channel;
    }
    client->deadline = task_create(loop, check_answered, client);
    task_after(client->deadline, ANSWER_SECONDS);
    return client;
}

void site_client_limit_silence(struct site_client *client, double seconds)
{
    client->silence_limit = seconds;
}

void site_client_allow_slow_answers(struct site_client *client, double seconds)
{
    client->answer_seconds = seconds;
}

void site_client_set_patience(struct site_client *client, double seconds)
{
    task_after(client->deadline, seconds);
}

struct http *site_client_http(const struct site_client *client)
{
    return client->http;
}

int site_client_explain(const struct site_client *client, struct error *err)
{
    return error_set(err, "site %s: %s", client->name,
                     client->http ? err->text : client->failure.text);
}

static void stop_loop(void *loop)
{
    event_base_loopbreak(loop);
}

struct pending_request {
    const struct site_client *client;
    struct channel *stream;
    struct task *deadline;
};

static void give_request_up(void *context)
{
    const struct pending_request *request = context;

    if (ssh_is_busy(&request->client->ssh))
        task_after(request->deadline, request->client->answer_seconds);
    else
        channel_fail(request->stream, "it did not answer");
}

json_t *site_client_try(struct site_client *client, const char *method, const char *path,
                        json_t *body, struct error *err)
{
    static const struct channel_handlers handlers = {stop_loop, nullptr, stop_loop};
    json_t *answer = nullptr;
    int result;

    if (!client->http) {
        json_decref(body);
        *err = client->failure;
        return nullptr;
    }
    struct channel *stream = http_request(client->http, method, path);
    struct pending_request request = {client, stream,
                                      task_create(client->loop, give_request_up, &request)};
    task_after(request.deadline, client->answer_seconds);
    rest_send(stream, body);
    channel_watch(stream, &handlers, client->loop);
    while ((result = rest_take_answer(stream, &answer, err)) == 0)
        event_base_dispatch(client->loop);
    if (result < 0 && !answer && !client->http)
        *err = client->failure;
    task_destroy(request.deadline);
    channel_destroy(stream);
    json_decref(client->refusal);
    client->refusal = result > 0 ? nullptr : answer;
    return result > 0 ? answer : nullptr;
}

json_t *site_client_ask(struct site_client *client, const char *method, const char *path,
                        json_t *body, struct error *err)
{
    json_t *answer = site_client_try(client, method, path, body, err);

    if (!answer)
        error_prefix(err, "site %s", client->name);
    return answer;
}

const json_t *site_client_refusal(const struct site_client *client)
{
    return client->refusal;
}

void site_client_destroy(struct site_client *client)
{
    if (!client)
        return;
    ssh_clear(&client->ssh);
    http_destroy(client->http);
    task_destroy(client->deadline);
    contact_clear(&client->route.contact);
    json_decref(client->refusal);
    free(client->name);
    free(client);
}
