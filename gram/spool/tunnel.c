/* A tunnel is a folder. Each end sends by renaming numbered files into it, which the other end
 * reads in order and removes. A file's first byte says whether it is the last. Names are listed
 * before they are opened, and never used twice, so no cache can hold a stale answer. */
#include "gram/spool/tunnel.h"

#include "common/io/local_socket.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/process.h"
#include "common/util/text.h"
#include "common/util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

enum { SEGMENT_MAX = 1 << 20, UNREAD_SEGMENTS_MAX = 8 };
enum { PAUSE_MAX_MILLISECONDS = 50, SERVER_PAUSE_MILLISECONDS = 250 };
enum { KEEPALIVE_SECONDS = 2, SILENCE_MAX_SECONDS = 20 };
enum segment_kind { SEGMENT_DATA = 'd', SEGMENT_LAST = 'e' };
static const char tunnel_prefix[] = "tunnel.", from_caller[] = "request.", from_server[] = "reply.";

struct tunnel {
    char *folder;
    const char *sent_prefix, *received_prefix;
    int socket;
    unsigned long sent_count, received_count;
    double sent_at, received_at;
    bool has_sent_last, has_received_last, is_broken;
    atomic_bool is_answered, has_ended;
    char segment[SEGMENT_MAX];
    pthread_t thread;
    struct tunnel *next;
};

struct tunnel_server {
    char *folder, *socket_name;
    struct strv seen;
    struct tunnel *tunnels;
    pthread_t thread;
    int stop; /* an eventfd */
};

static size_t count_starting_with(const struct strv *names, const char *prefix)
{
    size_t count = 0;

    for (size_t i = 0; i < names->count; i++)
        if (text_after(names->items[i], prefix))
            count++;
    return count;
}

static bool is_listed(const struct strv *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static void deliver_segment(struct tunnel *tunnel, const char *name)
{
    char *path = path_join(tunnel->folder, name);
    struct error ignored;
    size_t size = 0;
    char *segment = file_read(path, SEGMENT_MAX, &size, &ignored);

    unlink(path);
    if (size) {
        /* A failed write is ignored: the local peer may have closed, and its last bytes must still
         * be sent. */
        file_write_all(tunnel->socket, segment + 1, size - 1);
        tunnel->has_received_last = segment[0] == SEGMENT_LAST;
        tunnel->received_count++;
        tunnel->received_at = time_monotonic();
        tunnel->is_answered = true;
    } else {
        tunnel->is_broken = true;
    }
    free(segment);
    free(path);
}

static void receive_segments(struct tunnel *tunnel, const struct strv *names)
{
    for (bool found = true; found && !tunnel->is_broken;) {
        char *name = xasprintf("%s%lu", tunnel->received_prefix, tunnel->received_count);
        found = is_listed(names, name);
        if (found)
            deliver_segment(tunnel, name);
        free(name);
    }
}

/* Take what the socket holds. Returns the segment's size. */
static size_t fill_segment(struct tunnel *tunnel)
{
    size_t size = 1;
    ssize_t got = 1;

    while (size < SEGMENT_MAX
           && (got = recv(tunnel->socket, tunnel->segment + size, SEGMENT_MAX - size, MSG_DONTWAIT))
                  > 0)
        size += (size_t)got;
    tunnel->segment[0] = got == 0 || (got < 0 && errno != EAGAIN) ? SEGMENT_LAST : SEGMENT_DATA;
    return size;
}

static void send_segment(struct tunnel *tunnel)
{
    size_t size = fill_segment(tunnel);
    bool is_last = tunnel->segment[0] == SEGMENT_LAST;
    struct error ignored;

    if (size == 1 && !is_last && time_monotonic() < tunnel->sent_at + KEEPALIVE_SECONDS)
        return;
    char *path = xasprintf("%s/%s%lu", tunnel->folder, tunnel->sent_prefix, tunnel->sent_count++);
    if (file_replace(path, tunnel->segment, size, S_IRUSR | S_IWUSR, &ignored) == 0)
        tunnel->has_sent_last = is_last;
    else
        tunnel->is_broken = true;
    tunnel->sent_at = time_monotonic();
    free(path);
}

/* Returns whether there is room to send more. */
static bool exchange_segments(struct tunnel *tunnel)
{
    struct strv names = {};

    if (folder_list(tunnel->folder, &names) < 0)
        tunnel->is_broken = true;
    receive_segments(tunnel, &names);
    bool has_room = count_starting_with(&names, tunnel->sent_prefix) < UNREAD_SEGMENTS_MAX;
    if (has_room && !tunnel->has_received_last && !tunnel->is_broken)
        send_segment(tunnel);
    if (time_monotonic() > tunnel->received_at + SILENCE_MAX_SECONDS)
        tunnel->is_broken = true;
    strv_clear(&names);
    return has_room;
}

/* Drain the socket before closing it. If a write of the local peer's failed, that peer would stop
 * reading what it was sent. */
static void close_gently(struct tunnel *tunnel)
{
    struct pollfd input = {.fd = tunnel->socket, .events = POLLIN};

    shutdown(tunnel->socket, SHUT_WR);
    while (poll(&input, 1, SILENCE_MAX_SECONDS * 1000) > 0
           && read(tunnel->socket, tunnel->segment, SEGMENT_MAX) > 0)
        continue;
    close(tunnel->socket);
}

static void *relay(void *context)
{
    struct tunnel *tunnel = context;
    int pause = 1;

    for (;;) {
        unsigned long moved = tunnel->sent_count + tunnel->received_count;
        bool has_room = exchange_segments(tunnel);
        if (tunnel->has_sent_last || tunnel->has_received_last || tunnel->is_broken)
            break;
        pause = moved == tunnel->sent_count + tunnel->received_count
                    ? MIN(2 * pause, PAUSE_MAX_MILLISECONDS)
                    : 1;
        poll(&(struct pollfd){.fd = has_room ? tunnel->socket : -1, .events = POLLIN}, 1, pause);
    }
    /* If the other end has yet to read the last segment, it removes the folder itself. */
    if (!tunnel->has_sent_last || !tunnel->is_answered)
        file_remove_tree(tunnel->folder);
    close_gently(tunnel);
    tunnel->has_ended = true;
    return nullptr;
}

/* Takes `folder` and `socket`. Returns nullptr with errno set on failure. */
static struct tunnel *start_tunnel(char *folder, int socket, bool is_caller)
{
    struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);

    tunnel->folder = folder;
    tunnel->socket = socket;
    tunnel->sent_prefix = is_caller ? from_caller : from_server;
    tunnel->received_prefix = is_caller ? from_server : from_caller;
    tunnel->is_answered = !is_caller;
    tunnel->received_at = time_monotonic();
    if (process_start_thread(&tunnel->thread, relay, tunnel) == 0)
        return tunnel;
    close(socket);
    free(folder);
    free(tunnel);
    return nullptr;
}

struct tunnel *tunnel_open(const char *folder, int *socket, struct error *err)
{
    char *path = xasprintf("%s/%sXXXXXX", folder, tunnel_prefix);
    int pair[2];

    if (!mkdtemp(path) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        error_format(err, "cannot write in %s: %m", folder);
        free(path);
        return nullptr;
    }
    struct tunnel *tunnel = start_tunnel(path, pair[1], true);
    if (tunnel) {
        *socket = pair[0];
    } else {
        error_format(err, "cannot start a thread: %m");
        close(pair[0]);
    }
    return tunnel;
}

bool tunnel_is_answered(const struct tunnel *tunnel)
{
    return tunnel->is_answered;
}

void tunnel_destroy(struct tunnel *tunnel)
{
    if (!tunnel)
        return;
    pthread_join(tunnel->thread, nullptr);
    free(tunnel->folder);
    free(tunnel);
}

/* The mark keeps a later server from taking up a tunnel that was left behind. */
static void answer_tunnel(struct tunnel_server *server, const char *name)
{
    char *folder = path_join(server->folder, name), *mark = path_join(folder, "answered");
    int socket = mknod(mark, S_IFREG | S_IRUSR, 0) == 0
                     ? local_socket_connect(server->folder, server->socket_name, SOCK_STREAM)
                     : -1;
    struct tunnel *tunnel = socket < 0 ? nullptr : start_tunnel(xstrdup(folder), socket, false);

    if (tunnel)
        LL_PREPEND(server->tunnels, tunnel);
    free(mark);
    free(folder);
}

static void answer_new_tunnels(struct tunnel_server *server)
{
    struct strv names = {};

    folder_list(server->folder, &names);
    for (size_t i = 0; i < names.count; i++)
        if (text_after(names.items[i], tunnel_prefix) && !is_listed(&server->seen, names.items[i]))
            answer_tunnel(server, names.items[i]);
    strv_clear(&server->seen);
    server->seen = names;
}

static void collect_tunnels(struct tunnel_server *server, bool wait)
{
    for (struct tunnel **link = &server->tunnels, *tunnel; (tunnel = *link);) {
        if (wait || tunnel->has_ended) {
            *link = tunnel->next;
            tunnel_destroy(tunnel);
        } else {
            link = &tunnel->next;
        }
    }
}

static void *serve(void *context)
{
    struct tunnel_server *server = context;
    struct pollfd stop = {.fd = server->stop, .events = POLLIN};

    while (poll(&stop, 1, SERVER_PAUSE_MILLISECONDS) <= 0) {
        answer_new_tunnels(server);
        collect_tunnels(server, false);
    }
    collect_tunnels(server, true);
    return nullptr;
}

static void free_server(struct tunnel_server *server)
{
    if (server->stop >= 0)
        close(server->stop);
    strv_clear(&server->seen);
    free(server->socket_name);
    free(server->folder);
    free(server);
}

struct tunnel_server *tunnel_server_start(const char *folder, const char *name)
{
    struct tunnel_server *server = xcalloc(1, sizeof *server);

    *server = (struct tunnel_server){
        .folder = xstrdup(folder), .socket_name = xstrdup(name), .stop = eventfd(0, EFD_CLOEXEC)};
    if (server->stop >= 0 && process_start_thread(&server->thread, serve, server) == 0)
        return server;
    free_server(server);
    return nullptr;
}

void tunnel_server_stop(struct tunnel_server *server)
{
    if (!server)
        return;
    eventfd_write(server->stop, 1);
    pthread_join(server->thread, nullptr);
    free_server(server);
}
