#include "gram/preauth/preauth.h"

#include "common/io/address.h"
#include "common/io/local_socket.h"
#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/io/splice.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "proxy/gsi.h"
#include "transport/overlay/psk.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HELLO_MAX = 16 << 10, KEEPALIVE_SECONDS = 60 };
static const double REFUSAL_SECONDS = 5;

struct preauth {
    const struct preauth_settings *settings;
    const char *address;
    int monitor;
    struct channel *client;
    struct error refusal;
    bool is_verified; /* the chain has passed, so a refusal is about the account */
};

[[noreturn]] static void leave(void *)
{
    _exit(0);
}

/* Looks without reading, so that a job's manager can have the connection untouched. */
static enum psk_hello inspect_hello(int socket, struct psk_caller *caller)
{
    static char hello[HELLO_MAX];
    enum psk_hello kind = PSK_HELLO_INCOMPLETE;

    for (ssize_t seen = 0, size; kind == PSK_HELLO_INCOMPLETE; seen = size) {
        /* Without this, half a hello would keep the socket readable and us spinning. */
        setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &(int){(int)seen + 1}, sizeof(int));
        poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, -1);
        size = recv(socket, hello, sizeof hello, MSG_PEEK | MSG_DONTWAIT);
        if (size <= seen)
            leave(nullptr);
        kind = psk_inspect_hello(hello, (size_t)size, caller);
    }
    setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &(int){1}, sizeof(int));
    return kind;
}

static void refuse_request(void *context, struct channel *stream)
{
    struct preauth *preauth = context;

    rest_answer(stream, 403,
                json_pack("{so so sf sb}", "error", json_text(preauth->refusal.text), "site",
                          json_text(preauth->settings->site), "clock", time_now(), "verified",
                          preauth->is_verified));
}

static void refused_client_left(void *context, const char *)
{
    leave(context);
}

static bool speaks_http2(const struct channel *client)
{
    const unsigned char *protocol;
    unsigned length;

    SSL_get0_alpn_selected(socket_channel_tls(client), &protocol, &length);
    return length == 2 && memcmp(protocol, "h2", 2) == 0;
}

/* A TLS alert would tell the user nothing, so every request is answered with the reason instead. */
static void refuse(struct preauth *preauth, const char *subject)
{
    static const struct http_handlers handlers = {refuse_request, refused_client_left};

    log_line("refused %s: subject \"%s\": %s", preauth->address, subject, preauth->refusal.text);
    task_after(task_create(preauth->client->loop, leave, nullptr), REFUSAL_SECONDS);
    if (speaks_http2(preauth->client)) {
        http_open(preauth->client, &handlers, preauth);
        return;
    }
    evbuffer_add_printf(preauth->client->output,
                        "HTTP/1.1 505 HTTP Version Not Supported\r\nConnection: close\r\n"
                        "Content-Type: application/json\r\n\r\n"
                        "{\"error\": \"gridagent speaks only HTTP/2\"}\n");
    channel_close(preauth->client);
}

/* Returns the session's socket, or -1 with the refusal set. */
static int ask_for_session(struct preauth *preauth, struct preauth_result *result)
{
    struct error *refusal = &preauth->refusal;
    int session = -1;

    if (!speaks_http2(preauth->client))
        return error_set(refusal, "the client does not speak HTTP/2");
    if (gsi_verify_user(socket_channel_tls(preauth->client), preauth->settings->trust,
                        &result->user, refusal)
        < 0)
        return -1;
    preauth->is_verified = true;
    if (local_socket_send(preauth->monitor, result, sizeof *result, -1) < 0
        || local_socket_receive(preauth->monitor, refusal, sizeof *refusal, &session)
               != sizeof *refusal)
        return error_set(refusal, "the agent could not start a session; its log may say why");
    return session;
}

static void handshake_progressed(void *context)
{
    struct preauth *preauth = context;
    struct preauth_result result = {};

    if (!socket_channel_is_established(preauth->client))
        return;
    int session = ask_for_session(preauth, &result);
    if (session < 0)
        refuse(preauth, result.user.subject);
    else
        splice_channels(preauth->client,
                        socket_channel_open(preauth->client->loop, session, nullptr), leave,
                        nullptr);
}

static void handshake_failed(void *context)
{
    struct preauth *preauth = context;

    log_line("no TLS with %s: %s", preauth->address, preauth->client->failure);
    leave(nullptr);
}

void preauth_run(const struct preauth_settings *settings, SSL_CTX *tls, int monitor)
{
    static const struct channel_handlers handlers = {handshake_progressed, nullptr,
                                                     handshake_failed};
    struct address address;
    struct preauth preauth = {.settings = settings, .address = address.host, .monitor = monitor};
    struct preauth_result result = {};
    struct psk_caller caller;
    int socket = -1;

    if (local_socket_receive(monitor, &address, sizeof address, &socket) != sizeof address)
        leave(nullptr);
    if (inspect_hello(socket, &caller) == PSK_HELLO_CALL) {
        memcpy(result.job, caller.job, sizeof result.job);
        local_socket_send(monitor, &result, sizeof result, -1);
        leave(nullptr);
    }
    /* A client that vanishes must not keep its session for ever. */
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    struct event_base *loop = loop_create();
    SSL *connection = xcheck(SSL_new(tls));
    SSL_set_accept_state(connection);
    preauth.client = socket_channel_open(loop, socket, connection);
    channel_watch(preauth.client, &handlers, &preauth);
    event_base_dispatch(loop);
    leave(nullptr);
}
