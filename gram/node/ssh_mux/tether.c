#include "gram/node/ssh_mux/tether.h"

#include "common/io/frame.h"
#include "common/io/socket_channel.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/subprocess.h"
#include "gass/install/installer.h"
#include "protocol/event.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

/* A session that is silent this long after a request may lead to a node that has gone. */
static const double ANSWER_SECONDS = 3;
/* A busy account must still log in anew now and then, so that changes to its groups, its limits
 * and its right to be on the node take effect. */
static const double LIFETIME_SECONDS = 3600;

struct client {
    struct tether *tether;
    struct channel *channel;
    uint32_t number;
    bool started;
    /* It connected after the greeting, so the session may already have been stale. */
    bool came_later;
    struct client *prev, *next;
};

SCHEMA(tether_ended, OPTIONAL_TEXT(tether_ended, why));

struct tether {
    struct event_base *loop;
    const char *socket_name;
    struct stat socket_file;
    double idle_seconds, opened;
    pid_t ssh; /* 0 once it has ended */
    int messages;
    struct channel *session;
    bool greeted;
    struct client *clients;
    uint32_t client_count; /* ever */
    struct task *acceptor, *idler, *doubter, *beater;
};

static bool has_its_name(const struct tether *tether)
{
    struct stat now;

    return stat(tether->socket_name, &now) == 0 && now.st_ino == tether->socket_file.st_ino;
}

static void leave(void *context)
{
    event_base_loopbreak(((struct tether *)context)->loop);
}

static void leave_when_idle(struct tether *tether)
{
    if (!tether->clients)
        task_after(tether->idler, has_its_name(tether) ? tether->idle_seconds : 0);
}

/* Remove the socket's name, so that no new job finds this tether. It exits after its last
 * client. */
static void retire(struct tether *tether)
{
    if (has_its_name(tether))
        unlink(tether->socket_name);
    leave_when_idle(tether);
}

static void tell_node(struct tether *tether, enum tether_frame type, uint32_t number)
{
    if (tether->session)
        frame_put_json(tether->session->output, type, number, json_object());
}

static void drop_client(struct client *client)
{
    struct tether *tether = client->tether;

    DL_DELETE(tether->clients, client);
    channel_flush(client->channel);
    channel_destroy(client->channel);
    free(client);
    leave_when_idle(tether);
}

static void stop_client(struct client *client)
{
    tell_node(client->tether, TETHER_STOP, client->number);
    drop_client(client);
}

static void client_readable(void *context)
{
    struct client *client = context;
    struct tether *tether = client->tether;
    struct frame frame;

    while (tether->session && frame_take(client->channel, &frame)) {
        frame.number = client->number;
        frame_put(tether->session->output, frame, nullptr);
        evbuffer_remove_buffer(client->channel->input, tether->session->output, frame.size);
        if (tether->greeted && !task_is_pending(tether->doubter))
            task_after(tether->doubter, ANSWER_SECONDS);
    }
    if (client->channel->input_ended || client->channel->failure)
        stop_client(client);
}

static void add_client(struct tether *tether, int socket)
{
    static const struct channel_handlers handlers = {client_readable, nullptr, client_readable};
    struct client *client = xcalloc(1, sizeof *client);

    *client = (struct client){.tether = tether,
                              .channel = socket_channel_open(tether->loop, socket, nullptr),
                              .number = ++tether->client_count,
                              .came_later = tether->greeted};
    DL_APPEND(tether->clients, client);
    channel_watch(client->channel, &handlers, client);
    task_cancel(tether->idler);
}

static void accept_client(void *context)
{
    struct tether *tether = context;
    int socket = accept4(TETHER_LISTENER_FD, nullptr, nullptr, SOCK_CLOEXEC);

    if (socket >= 0)
        add_client(tether, socket);
}

/* The node has not answered in time: retire, and drop the jobs still waiting to start on a reused
 * session. Running jobs keep the session, since a slow node looks the same as a dead one. */
static void doubt_session(void *context)
{
    struct tether *tether = context;
    struct client *client, *next;

    retire(tether);
    DL_FOREACH_SAFE (tether->clients, client, next) {
        if (client->came_later && !client->started)
            stop_client(client);
    }
}

static void take_answer(struct tether *tether, struct frame frame)
{
    json_t *body = frame_take_json(tether->session, &frame);
    struct client *client;

    task_cancel(tether->doubter);
    if (frame.type == TETHER_OUTDATED)
        retire(tether);
    DL_SEARCH_SCALAR(tether->clients, client, number, frame.number);
    if (client && body && frame.type != TETHER_OUTDATED) {
        client->started = true;
        frame_put_json(client->channel->output, frame.type, 0, json_incref(body));
    }
    if (client && frame.type != TETHER_STARTED)
        drop_client(client);
    json_decref(body);
}

/* The session's end is left to ssh_ended(), which can say why. */
static void session_readable(void *context)
{
    struct tether *tether = context;
    struct frame frame;

    tether->greeted = installer_state(tether->session)->is_greeted;
    while (frame_take(tether->session, &frame))
        take_answer(tether, frame);
}

/* Only a failure of ssh's own, or a garbled stream, gets here while ssh still runs. */
static void session_failed(void *context)
{
    struct tether *tether = context;

    session_readable(tether);
    const char *why = installer_state(tether->session)->failure.text;
    if (*why)
        dprintf(tether->messages, "%s\n", why);
    channel_drop(&tether->session);
}

/* Close every client's connection. If `why` is nullptr, no TETHER_ENDED is sent first. */
static void drop_clients(struct tether *tether, const char *why)
{
    struct client *client, *next;

    retire(tether);
    DL_FOREACH_SAFE (tether->clients, client, next) {
        if (why && (client->started || !client->came_later))
            frame_put_json(client->channel->output, TETHER_ENDED, 0, MESSAGE(tether_ended, why));
        drop_client(client);
    }
}

static void ssh_ended(void *context)
{
    struct tether *tether = context;
    struct error why;
    int status = subprocess_wait(tether->ssh, 0);

    if (status < 0)
        return;
    tether->ssh = 0;
    subprocess_explain_end("ssh", tether->messages, status, &why);
    if (tether->greeted)
        error_prefix(&why, "its ssh session closed");
    drop_clients(tether, why.text);
    leave(tether);
}

static void beat(void *context)
{
    struct tether *tether = context;

    task_after(tether->beater, TETHER_BEAT_SECONDS);
    tell_node(tether, TETHER_BEAT, 0);
    if (!has_its_name(tether) || time_monotonic() > tether->opened + LIFETIME_SECONDS)
        retire(tether);
}

static int open_session(struct tether *tether, char *const *command, struct error *err)
{
    static const struct channel_handlers handlers = {session_readable, nullptr, session_failed};
    const int fds[] = {PROCESS_SOCKET, PROCESS_SOCKET, tether->messages};
    struct subprocess ssh = subprocess_start(&(struct process_spec){.arguments = command,
                                                                    .environment = environ,
                                                                    .directory = "/",
                                                                    .fds = fds,
                                                                    .fd_count = COUNT_OF(fds)},
                                             err);

    if (ssh.pid < 0)
        return error_set(err, "%s; the site must correct remote_shell", err->text);
    tether->session = installer_open(socket_channel_open(tether->loop, ssh.socket, nullptr),
                                     STANDBY_GREETING, false);
    channel_watch(tether->session, &handlers, tether);
    tether->ssh = ssh.pid;
    return 0;
}

static void clear(struct tether *tether)
{
    channel_destroy(tether->session);
    if (tether->ssh) {
        kill(-tether->ssh, SIGKILL);
        subprocess_wait(tether->ssh, INFINITY);
    }
    task_destroy(tether->acceptor);
    task_destroy(tether->idler);
    task_destroy(tether->doubter);
    task_destroy(tether->beater);
}

int tether_run(char **arguments)
{
    struct tether tether = {.socket_name = arguments[0],
                            .idle_seconds = strtod(arguments[1], nullptr),
                            .opened = time_monotonic(),
                            .messages = subprocess_create_capture(),
                            .loop = loop_create()};
    struct task *on_child = task_on_signal(tether.loop, SIGCHLD, ssh_ended, &tether);
    struct task *on_term = task_on_signal(tether.loop, SIGTERM, leave, &tether);
    struct stat listener;
    struct error err;

    process_raise_fd_limit();
    if (fstat(TETHER_LISTENER_FD, &listener) == 0 && S_ISSOCK(listener.st_mode)
        && stat(tether.socket_name, &tether.socket_file) == 0)
        tether.acceptor = task_on_readable(tether.loop, TETHER_LISTENER_FD, accept_client, &tether);
    tether.idler = task_create(tether.loop, leave, &tether);
    tether.doubter = task_create(tether.loop, doubt_session, &tether);
    tether.beater = task_create(tether.loop, beat, &tether);
    task_after(tether.beater, TETHER_BEAT_SECONDS);
    add_client(&tether, TETHER_FIRST_CLIENT_FD);
    int result = open_session(&tether, arguments + 2, &err);
    if (result == 0)
        event_base_dispatch(tether.loop);
    drop_clients(&tether, result == 0 ? nullptr : err.text);
    clear(&tether);
    task_destroy(on_child);
    task_destroy(on_term);
    event_base_free(tether.loop);
    return result == 0 ? 0 : EXIT_GRIDRUN;
}
