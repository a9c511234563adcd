/* libevent's own buffer events read 4 KiB at a time and send each TLS record on its own, a turn of
 * the loop later. Gateways need large reads, batched records, and no wait. */
#include "common/wire.h"

#include "common/dial.h"
#include "common/memory.h"
#include "common/process.h"
#include "common/records.h"
#include "common/tcp.h"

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

struct wire {
    struct channel channel;
    int fd, write_fd; /* the same, but for a pair of pipes */
    pid_t process;
    struct dial *dial;
    struct event *read_event, *write_event;
    size_t read_size;
    bool reading, established;
    int write_errno; /* reported once the other side's last words are read */

    SSL *tls;
    struct records records;
};

static bool has_read_ahead(const struct wire *wire)
{
    return wire->tls && records_are_unread(wire->tls);
}

static void set_reading(struct wire *wire, bool reading)
{
    if (reading == wire->reading || !wire->read_event)
        return;
    wire->reading = reading;
    if (!reading) {
        event_del(wire->read_event);
        return;
    }
    event_add(wire->read_event, NULL);
    if (has_read_ahead(wire))
        event_active(wire->read_event, EV_READ, 1);
}

static void update_reading(struct channel *channel, UNUSED size_t consumed)
{
    struct wire *wire = (struct wire *)channel;

    set_reading(wire, !channel->input_ended && !channel->failure
                          && evbuffer_get_length(channel->input) < channel->input_limit);
}

static void fail(struct wire *wire, const char *why)
{
    channel_fail(&wire->channel, why);
    set_reading(wire, false);
}

static void end_input(struct wire *wire)
{
    wire->channel.input_ended = true;
    channel_notify(&wire->channel, CHANNEL_READABLE);
    if (!wire->established)
        fail(wire, "the connection was closed during the TLS handshake");
    else if (wire->write_errno)
        fail(wire, strerror(wire->write_errno));
}

/* After a TLS call that did not succeed. Callers clear errno before that call. */
static void check_tls_result(struct wire *wire, int result)
{
    int saved_errno = errno, problem = SSL_get_error(wire->tls, result);
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    if (problem == SSL_ERROR_ZERO_RETURN || (problem == SSL_ERROR_SYSCALL && !saved_errno))
        end_input(wire);
    else if (problem == SSL_ERROR_SYSCALL)
        fail(wire, strerror(saved_errno));
    else if (problem != SSL_ERROR_WANT_READ)
        fail(wire, reason ? reason : "TLS failed");
    ERR_clear_error();
}

/* After a write that did not take everything. */
static void check_write_result(struct wire *wire, ssize_t result)
{
    if (result >= 0 || errno == EAGAIN || errno == EINTR) {
        event_add(wire->write_event, NULL);
        return;
    }
    wire->write_errno = errno;
    if (!wire->reading)
        fail(wire, strerror(errno));
}

/* Returns whether all were written. */
static bool write_records(struct wire *wire)
{
    int result = records_write(&wire->records, wire->write_fd,
                               wire->established && evbuffer_get_length(wire->channel.output));

    if (result <= 0)
        check_write_result(wire, result);
    return result > 0;
}

static void encrypt_batch(struct wire *wire)
{
    struct evbuffer *output = wire->channel.output;

    while (evbuffer_get_length(output) && wire->records.size < RECORDS_BATCH) {
        size_t size = MIN(evbuffer_get_length(output), RECORD_SIZE);
        size_t in_place = evbuffer_get_contiguous_space(output);
        /* A short record is cheaper than the copy that would fill it, unless it is very short. */
        if (in_place >= READ_MIN)
            size = MIN(size, in_place);
        errno = 0;
        int result = SSL_write(wire->tls, evbuffer_pullup(output, (ssize_t)size), (int)size);
        if (result <= 0) {
            check_tls_result(wire, result);
            fail(wire, "the TLS connection was closed");
            return;
        }
        evbuffer_drain(output, size);
    }
}

/* Returns whether all output is with the kernel. */
static bool write_output(struct wire *wire)
{
    struct evbuffer *output = wire->channel.output;

    if (!wire->tls) {
        int wrote = evbuffer_get_length(output) ? evbuffer_write(output, wire->write_fd) : 0;
        if (evbuffer_get_length(output))
            check_write_result(wire, wrote);
        return evbuffer_get_length(output) == 0;
    }
    do {
        if (wire->established && wire->records.written == 0)
            encrypt_batch(wire);
        if (!write_records(wire) || !wire->established || wire->channel.failure)
            return false;
    } while (evbuffer_get_length(output));
    return true;
}

static void close_writing(struct wire *wire)
{
    if (wire->write_event)
        event_free(wire->write_event);
    if (wire->write_fd >= 0 && wire->write_fd != wire->fd)
        close(wire->write_fd);
    wire->write_event = NULL;
    wire->write_fd = -1;
}

static void send_output(struct channel *channel)
{
    struct wire *wire = (struct wire *)channel;

    if (wire->write_fd < 0 || wire->write_errno || event_pending(wire->write_event, EV_WRITE, NULL))
        return;
    if (!write_output(wire) || !channel->output_ended || channel->end_sent)
        return;
    shutdown(wire->write_fd, SHUT_WR);
    close_writing(wire);
    channel->end_sent = true;
    channel_notify(channel, CHANNEL_WRITABLE);
}

static void shake_hands(struct wire *wire)
{
    errno = 0;
    int result = SSL_do_handshake(wire->tls);

    if (result != 1)
        check_tls_result(wire, result);
    wire->established = result == 1;
    send_output(&wire->channel);
    if (wire->established)
        channel_notify(&wire->channel, CHANNEL_READABLE);
}

static size_t read_plain(struct wire *wire, char *into, size_t room)
{
    ssize_t got = read(wire->fd, into, room);

    if (got == 0)
        end_input(wire);
    else if (got < 0 && errno != EAGAIN && errno != EINTR)
        fail(wire, strerror(errno));
    return got > 0 ? (size_t)got : 0;
}

static size_t read_records(struct wire *wire, char *into, size_t room)
{
    size_t used = 0;

    do {
        errno = 0;
        int got = SSL_read(wire->tls, into + used, (int)(room - used));
        if (got <= 0) {
            check_tls_result(wire, got);
            return used;
        }
        used += (size_t)got;
    } while (used < room && has_read_ahead(wire));
    if (has_read_ahead(wire))
        event_active(wire->read_event, EV_READ, 1);
    return used;
}

static size_t read_into(struct wire *wire, char *into, size_t room)
{
    return (wire->tls ? read_records : read_plain)(wire, into, room);
}

static void read_to_target(struct wire *wire)
{
    struct channel *channel = &wire->channel;
    struct iovec target = channel->target;
    size_t got = read_into(wire, target.iov_base, target.iov_len);

    channel->received += got;
    channel_aim(channel, (char *)target.iov_base + got, target.iov_len - got);
    if (got == target.iov_len)
        channel_notify(channel, CHANNEL_READABLE);
    /* Most of the next body, too, should miss the buffer. */
    wire->read_size = READ_MIN;
}

static void read_to_buffer(struct wire *wire)
{
    struct evbuffer_iovec space;

    if (evbuffer_reserve_space(wire->channel.input, (ssize_t)(wire->read_size - CHAIN_OVERHEAD),
                               &space, 1)
        != 1)
        xcheck(NULL);
    size_t room = space.iov_len;
    space.iov_len = read_into(wire, space.iov_base, room);
    evbuffer_commit_space(wire->channel.input, &space, 1);
    /* Small messages get small buffers, and bulk data few system calls. */
    if (space.iov_len == room)
        wire->read_size = MIN(wire->read_size * 16, READ_MAX);
    else if (space.iov_len < wire->read_size / 16)
        wire->read_size = MAX(wire->read_size / 2, READ_MIN);
}

static void read_input(struct wire *wire)
{
    if (wire->channel.target.iov_len && evbuffer_get_length(wire->channel.input) == 0)
        read_to_target(wire);
    else
        read_to_buffer(wire);
    update_reading(&wire->channel, 0);
}

static void socket_ready(UNUSED evutil_socket_t fd, short what, void *context)
{
    struct wire *wire = context;

    if (what & EV_WRITE) {
        send_output(&wire->channel);
    } else if (wire->established) {
        read_input(wire);
    } else {
        shake_hands(wire);
        if (wire->established && has_read_ahead(wire))
            read_input(wire);
    }
}

static void start_tls(struct wire *wire)
{
    records_attach(&wire->records, wire->tls, wire->fd);
    /* Every protocol above marks its own end, so a bare end of file is no attack on them. */
    SSL_set_options(wire->tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
    shake_hands(wire);
}

static void adopt(struct wire *wire, int fd, int write_fd)
{
    struct event_base *loop = wire->channel.loop;

    wire->fd = fd;
    wire->write_fd = write_fd;
    evutil_make_socket_nonblocking(write_fd);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* What cannot be sent yet stays with us, where urgent messages can pass it. */
    tcp_limit_backlog(fd, 2 * RECORDS_BATCH);
    if (fd >= 0 && fd != write_fd)
        evutil_make_socket_nonblocking(fd);
    if (fd >= 0)
        wire->read_event = xcheck(event_new(loop, fd, EV_READ | EV_PERSIST, socket_ready, wire));
    wire->write_event = xcheck(event_new(loop, write_fd, EV_WRITE, socket_ready, wire));
    wire->established = !wire->tls;
    update_reading(&wire->channel, 0);
    if (wire->tls)
        start_tls(wire);
    else
        channel_notify(&wire->channel, CHANNEL_SEND);
}

static void release(struct channel *channel)
{
    struct wire *wire = (struct wire *)channel;

    dial_destroy(wire->dial);
    SSL_free(wire->tls);
    free(wire->records.bytes);
    close_writing(wire);
    if (wire->read_event)
        event_free(wire->read_event);
    if (wire->fd >= 0)
        close(wire->fd);
    if (wire->process > 0)
        process_end(wire->process, !channel->received && !channel->input_ended);
}

static const struct channel_kind kind = {send_output, update_reading, release};

static struct wire *create(struct event_base *loop, SSL *tls)
{
    struct wire *wire = xcalloc(1, sizeof *wire);

    channel_init(&wire->channel, loop, &kind);
    wire->fd = wire->write_fd = -1;
    wire->read_size = READ_MIN;
    wire->tls = tls;
    return wire;
}

struct channel *wire_open(struct event_base *loop, int fd, SSL *tls)
{
    struct wire *wire = create(loop, tls);

    adopt(wire, fd, fd);
    return &wire->channel;
}

struct channel *wire_open_pipes(struct event_base *loop, int input, int output)
{
    struct wire *wire = create(loop, NULL);

    wire->channel.input_ended = input < 0;
    adopt(wire, input, output);
    return &wire->channel;
}

struct channel *wire_open_process(struct event_base *loop, int socket, pid_t process)
{
    struct wire *wire = create(loop, NULL);

    wire->process = process;
    if (socket < 0)
        fail(wire, "it did not start");
    else
        adopt(wire, socket, socket);
    return &wire->channel;
}

static void dialled(void *context, int fd, const char *why)
{
    struct wire *wire = context;

    if (fd < 0)
        fail(wire, why);
    else
        adopt(wire, fd, fd);
    dial_destroy(wire->dial);
    wire->dial = NULL;
}

struct channel *wire_dial(struct event_base *loop, const char *host, int port, SSL *tls)
{
    struct wire *wire = create(loop, tls);

    wire->dial = dial_start(loop, host, port, dialled, wire);
    return &wire->channel;
}

bool wire_is_connected(const struct channel *channel)
{
    return ((const struct wire *)channel)->fd >= 0;
}

bool wire_is_established(const struct channel *channel)
{
    return ((const struct wire *)channel)->established;
}

int wire_socket(const struct channel *channel)
{
    return channel->kind == &kind ? ((const struct wire *)channel)->fd : -1;
}

SSL *wire_tls(const struct channel *channel)
{
    return ((const struct wire *)channel)->tls;
}

int wire_unwrap(struct channel *channel)
{
    struct wire *wire = (struct wire *)channel;
    int fd = wire->fd;

    wire->fd = wire->write_fd = -1;
    channel_destroy(channel);
    return fd;
}
