/* libevent's own buffer events read 4 KiB at a time and send each TLS record on its own, a turn of
 * the loop later. Gateways need large reads, batched records, and no wait. */
#include "common/io/socket_channel.h"

#include "common/io/dial.h"
#include "common/io/tcp.h"
#include "common/io/tls_records.h"
#include "common/util/memory.h"
#include "common/util/subprocess.h"
#include "common/util/units.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RECORD_SIZE = 16 << 10,
    /* With libevent's bookkeeping, a read this much smaller fits a power of two. */
    CHAIN_OVERHEAD = 128,
    READ_MIN = 1 << 10,
    READ_MAX = 256 << 10,
};

struct socket_channel {
    struct channel channel;
    int fd, write_fd; /* equal, except for a pair of pipes */
    pid_t process;
    struct dial *dial;
    struct event *read_event, *write_event;
    size_t read_size;
    bool reading, established;
    int write_errno; /* reported once the remaining input has been read */

    SSL *tls;
    struct tls_records records;
};

static bool has_read_ahead(const struct socket_channel *sock)
{
    return sock->tls && tls_records_are_unread(sock->tls);
}

static void set_reading(struct socket_channel *sock, bool reading)
{
    if (reading == sock->reading || !sock->read_event)
        return;
    sock->reading = reading;
    if (!reading) {
        event_del(sock->read_event);
        return;
    }
    event_add(sock->read_event, nullptr);
    if (has_read_ahead(sock))
        event_active(sock->read_event, EV_READ, 1);
}

static void update_reading(struct channel *channel, size_t)
{
    struct socket_channel *sock = (struct socket_channel *)channel;

    set_reading(sock, !channel->input_ended && !channel->failure
                          && evbuffer_get_length(channel->input) < channel->input_limit);
}

static void fail(struct socket_channel *sock, const char *why)
{
    channel_fail(&sock->channel, why);
    set_reading(sock, false);
}

static void end_input(struct socket_channel *sock)
{
    sock->channel.input_ended = true;
    channel_notify(&sock->channel, CHANNEL_READABLE);
    if (!sock->established)
        fail(sock, "the connection was closed during the TLS handshake");
    else if (sock->write_errno)
        fail(sock, strerror(sock->write_errno));
}

/* After a TLS call that did not succeed. Callers clear errno before that call. */
static void check_tls_result(struct socket_channel *sock, int result)
{
    int saved_errno = errno, problem = SSL_get_error(sock->tls, result);
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    if (problem == SSL_ERROR_ZERO_RETURN || (problem == SSL_ERROR_SYSCALL && !saved_errno))
        end_input(sock);
    else if (problem == SSL_ERROR_SYSCALL)
        fail(sock, strerror(saved_errno));
    else if (problem != SSL_ERROR_WANT_READ)
        fail(sock, reason ? reason : "TLS failed");
    ERR_clear_error();
}

/* After a write that did not take everything. */
static void check_write_result(struct socket_channel *sock, ssize_t result)
{
    if (result >= 0 || errno == EAGAIN || errno == EINTR) {
        event_add(sock->write_event, nullptr);
        return;
    }
    sock->write_errno = errno;
    if (!sock->reading)
        fail(sock, strerror(errno));
}

/* Returns whether all pending TLS records were written. */
static bool write_records(struct socket_channel *sock)
{
    int result = tls_records_write(&sock->records, sock->write_fd,
                                   sock->established && evbuffer_get_length(sock->channel.output));

    if (result <= 0)
        check_write_result(sock, result);
    return result > 0;
}

static void encrypt_batch(struct socket_channel *sock)
{
    struct evbuffer *output = sock->channel.output;

    while (evbuffer_get_length(output) && sock->records.size < TLS_RECORDS_BATCH) {
        size_t size = MIN(evbuffer_get_length(output), RECORD_SIZE);
        size_t in_place = evbuffer_get_contiguous_space(output);
        /* A short record is cheaper than the copy that would fill it, unless it is very short. */
        if (in_place >= READ_MIN)
            size = MIN(size, in_place);
        errno = 0;
        int result = SSL_write(sock->tls, evbuffer_pullup(output, (ssize_t)size), (int)size);
        if (result <= 0) {
            check_tls_result(sock, result);
            fail(sock, "the TLS connection was closed");
            return;
        }
        evbuffer_drain(output, size);
    }
}

/* Returns whether all output is with the kernel. */
static bool write_output(struct socket_channel *sock)
{
    struct evbuffer *output = sock->channel.output;

    if (!sock->tls) {
        int wrote = evbuffer_get_length(output) ? evbuffer_write(output, sock->write_fd) : 0;
        if (evbuffer_get_length(output))
            check_write_result(sock, wrote);
        return evbuffer_get_length(output) == 0;
    }
    do {
        if (sock->established && sock->records.written == 0)
            encrypt_batch(sock);
        if (!write_records(sock) || !sock->established || sock->channel.failure)
            return false;
    } while (evbuffer_get_length(output));
    return true;
}

static void close_writing(struct socket_channel *sock)
{
    if (sock->write_event)
        event_free(sock->write_event);
    if (sock->write_fd >= 0 && sock->write_fd != sock->fd)
        close(sock->write_fd);
    sock->write_event = nullptr;
    sock->write_fd = -1;
}

static void send_output(struct channel *channel)
{
    struct socket_channel *sock = (struct socket_channel *)channel;

    if (sock->write_fd < 0 || sock->write_errno
        || event_pending(sock->write_event, EV_WRITE, nullptr))
        return;
    if (!write_output(sock) || !channel->output_ended || channel->end_sent)
        return;
    shutdown(sock->write_fd, SHUT_WR);
    close_writing(sock);
    channel->end_sent = true;
    channel_notify(channel, CHANNEL_WRITABLE);
}

static void shake_hands(struct socket_channel *sock)
{
    errno = 0;
    int result = SSL_do_handshake(sock->tls);

    if (result != 1)
        check_tls_result(sock, result);
    sock->established = result == 1;
    send_output(&sock->channel);
    if (sock->established)
        channel_notify(&sock->channel, CHANNEL_READABLE);
}

static size_t read_plain(struct socket_channel *sock, char *into, size_t room)
{
    ssize_t got = read(sock->fd, into, room);

    if (got == 0)
        end_input(sock);
    else if (got < 0 && errno != EAGAIN && errno != EINTR)
        fail(sock, strerror(errno));
    return got > 0 ? (size_t)got : 0;
}

static size_t read_records(struct socket_channel *sock, char *into, size_t room)
{
    size_t used = 0;

    do {
        errno = 0;
        int got = SSL_read(sock->tls, into + used, (int)(room - used));
        if (got <= 0) {
            check_tls_result(sock, got);
            return used;
        }
        used += (size_t)got;
    } while (used < room && has_read_ahead(sock));
    if (has_read_ahead(sock))
        event_active(sock->read_event, EV_READ, 1);
    return used;
}

static size_t read_into(struct socket_channel *sock, char *into, size_t room)
{
    return sock->tls ? read_records(sock, into, room) : read_plain(sock, into, room);
}

static void read_to_target(struct socket_channel *sock)
{
    struct channel *channel = &sock->channel;
    struct iovec target = channel->target;
    size_t got = read_into(sock, target.iov_base, target.iov_len);

    channel->received += got;
    channel_aim(channel, (char *)target.iov_base + got, target.iov_len - got);
    if (got == target.iov_len)
        channel_notify(channel, CHANNEL_READABLE);
    /* Keep the next buffered read small, so that most of the next body bypasses the buffer too. */
    sock->read_size = READ_MIN;
}

static void read_to_buffer(struct socket_channel *sock)
{
    struct evbuffer_iovec space;

    if (evbuffer_reserve_space(sock->channel.input, (ssize_t)(sock->read_size - CHAIN_OVERHEAD),
                               &space, 1)
        != 1)
        xcheck(nullptr);
    size_t room = space.iov_len;
    space.iov_len = read_into(sock, space.iov_base, room);
    evbuffer_commit_space(sock->channel.input, &space, 1);
    /* Small messages get small buffers, and bulk data few system calls. */
    if (space.iov_len == room)
        sock->read_size = MIN(sock->read_size * 16, READ_MAX);
    else if (space.iov_len < sock->read_size / 16)
        sock->read_size = MAX(sock->read_size / 2, READ_MIN);
}

static void read_input(struct socket_channel *sock)
{
    if (sock->channel.target.iov_len && evbuffer_get_length(sock->channel.input) == 0)
        read_to_target(sock);
    else
        read_to_buffer(sock);
    update_reading(&sock->channel, 0);
}

static void socket_ready(evutil_socket_t, short what, void *context)
{
    struct socket_channel *sock = context;

    if (what & EV_WRITE) {
        send_output(&sock->channel);
    } else if (sock->established) {
        read_input(sock);
    } else {
        shake_hands(sock);
        if (sock->established && has_read_ahead(sock))
            read_input(sock);
    }
}

static void start_tls(struct socket_channel *sock)
{
    tls_records_attach(&sock->records, sock->tls, sock->fd);
    /* Our protocols all mark their own end, so they detect truncation without TLS's
     * close_notify. */
    SSL_set_options(sock->tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
    shake_hands(sock);
}

static void adopt(struct socket_channel *sock, int fd, int write_fd)
{
    struct event_base *loop = sock->channel.loop;

    sock->fd = fd;
    sock->write_fd = write_fd;
    evutil_make_socket_nonblocking(write_fd);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* Keep unsent data out of the kernel's queue, so that urgent messages can still overtake it. */
    tcp_limit_backlog(fd, 2 * TLS_RECORDS_BATCH);
    if (fd >= 0 && fd != write_fd)
        evutil_make_socket_nonblocking(fd);
    if (fd >= 0)
        sock->read_event = xcheck(event_new(loop, fd, EV_READ | EV_PERSIST, socket_ready, sock));
    sock->write_event = xcheck(event_new(loop, write_fd, EV_WRITE, socket_ready, sock));
    sock->established = !sock->tls;
    update_reading(&sock->channel, 0);
    if (sock->tls)
        start_tls(sock);
    else
        channel_notify(&sock->channel, CHANNEL_SEND);
}

static void release(struct channel *channel)
{
    struct socket_channel *sock = (struct socket_channel *)channel;

    dial_destroy(sock->dial);
    SSL_free(sock->tls);
    free(sock->records.bytes);
    close_writing(sock);
    if (sock->read_event)
        event_free(sock->read_event);
    if (sock->fd >= 0)
        close(sock->fd);
    if (sock->process > 0 && channel->received && (channel->end_sent || channel->input_ended))
        subprocess_wait(sock->process, 0.1);
    else if (sock->process > 0)
        subprocess_end(sock->process, !channel->received && !channel->input_ended);
}

static const struct channel_kind kind = {send_output, update_reading, release};

static struct socket_channel *create(struct event_base *loop, SSL *tls)
{
    struct socket_channel *sock = xcalloc(1, sizeof *sock);

    channel_init(&sock->channel, loop, &kind);
    sock->fd = sock->write_fd = -1;
    sock->read_size = READ_MIN;
    sock->tls = tls;
    return sock;
}

struct channel *socket_channel_open(struct event_base *loop, int fd, SSL *tls)
{
    struct socket_channel *sock = create(loop, tls);

    adopt(sock, fd, fd);
    return &sock->channel;
}

struct channel *socket_channel_open_pipes(struct event_base *loop, int input, int output)
{
    struct socket_channel *sock = create(loop, nullptr);

    sock->channel.input_ended = input < 0;
    adopt(sock, input, output);
    return &sock->channel;
}

struct channel *socket_channel_open_process(struct event_base *loop, int socket, pid_t process)
{
    struct socket_channel *sock = create(loop, nullptr);

    sock->process = process;
    if (socket < 0)
        fail(sock, "it did not start");
    else
        adopt(sock, socket, socket);
    return &sock->channel;
}

static void dialled(void *context, int fd, const char *why)
{
    struct socket_channel *sock = context;

    if (fd < 0)
        fail(sock, why);
    else
        adopt(sock, fd, fd);
    dial_destroy(sock->dial);
    sock->dial = nullptr;
}

struct channel *socket_channel_dial(struct event_base *loop, const char *host, int port, SSL *tls)
{
    struct socket_channel *sock = create(loop, tls);

    sock->dial = dial_start(loop, host, port, dialled, sock);
    return &sock->channel;
}

bool socket_channel_is_connected(const struct channel *channel)
{
    return ((const struct socket_channel *)channel)->fd >= 0;
}

bool socket_channel_is_established(const struct channel *channel)
{
    return ((const struct socket_channel *)channel)->established;
}

int socket_channel_fd(const struct channel *channel)
{
    return channel->kind == &kind ? ((const struct socket_channel *)channel)->fd : -1;
}

double socket_channel_input_age(const struct channel *channel)
{
    if (channel->kind != &kind)
        return 0;
    struct timespec at = ((const struct socket_channel *)channel)->records.arrival;
    return at.tv_sec ? MAX(time_now() - (double)at.tv_sec - (double)at.tv_nsec / 1e9, 0) : 0;
}

SSL *socket_channel_tls(const struct channel *channel)
{
    return ((const struct socket_channel *)channel)->tls;
}

int socket_channel_unwrap(struct channel *channel)
{
    struct socket_channel *sock = (struct socket_channel *)channel;
    int fd = sock->fd;

    sock->fd = sock->write_fd = -1;
    channel_destroy(channel);
    return fd;
}
