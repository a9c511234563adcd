#include "transport/rank/core/gateway_socket.h"

#include "transport/rank/core/wire_header.h"
#include "transport/rank/rank_process.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    /* A rank's memory for messages that it has not asked for yet, shared out among its peers. */
    CREDIT_TOTAL = 96 << 20,
    CREDIT_MIN = 32 << 10,
};

int gateway_socket = -1;
static struct peer *peers; /* by rank */
static size_t credit_given;
static atomic_bool write_fell_short;
static atomic_uint sleepers;
static thread_local enum { BATCH_NONE, BATCH_EMPTY, BATCH_WRITTEN } batch;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_routed(uint32_t rank)
{
    const struct rank_layout *layout = process_layout();
    uint32_t self = process_page()->rank;

    return rank < layout->size && rank != self
           && (layout->route_tcp || layout->site_of[rank] != layout->site_of[self]);
}

static size_t credit_given_by(uint32_t ranks_at_its_site)
{
    const struct rank_layout *layout = process_layout();
    size_t senders = layout->size - (layout->route_tcp ? 1 : ranks_at_its_site);
    size_t share = CREDIT_TOTAL / senders;

    return share > WIRE_WINDOW ? WIRE_WINDOW : share < CREDIT_MIN ? CREDIT_MIN : share;
}

static void create_peers(const struct rank_layout *layout)
{
    uint32_t *ranks_at = process_allocate(layout->site_count * sizeof *ranks_at);

    memset(ranks_at, 0, layout->site_count * sizeof *ranks_at);
    for (uint32_t rank = 0; rank < layout->size; rank++)
        ranks_at[layout->site_of[rank]]++;

    peers = process_allocate(layout->size * sizeof *peers);
    for (uint32_t rank = 0; rank < layout->size; rank++) {
        int64_t credit = (int64_t)credit_given_by(ranks_at[layout->site_of[rank]]);

        peers[rank] = (struct peer){
            .rank = rank, .window = WIRE_WINDOW, .credit = credit, .credit_limit = credit};
    }
    credit_given = credit_given_by(ranks_at[layout->site_of[process_page()->rank]]);
    free(ranks_at);
}

void gateway_open(void)
{
    const struct rank_layout *layout = process_layout();
    int fd = process_descriptor(RANK_GATEWAY_VARIABLE);
    struct stat status;

    if (gateway_is_open() || layout->size == 1 || (layout->site_count == 1 && !layout->route_tcp))
        return;
    if (fstat(fd, &status) < 0 || !S_ISSOCK(status.st_mode))
        process_fail("the rank's connection to its gateway was closed before MPI started; let the "
                     "script that starts the program pass on its environment and descriptors");
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    create_peers(layout);
    gateway_socket = fd;
}

struct peer *gateway_peer(uint32_t rank)
{
    return is_routed(rank) ? &peers[rank] : nullptr;
}

size_t gateway_credit_given(void)
{
    return credit_given;
}

void gateway_lock(void)
{
    pthread_mutex_lock(&lock);
}

void gateway_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static size_t bytes_moved(ssize_t result)
{
    if (result > 0)
        return (size_t)result;
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (result < 0 && errno == EFAULT)
        process_fail("a buffer given to MPI is not the program's memory; check the address and "
                     "count of its messages, and that none is on a GPU");
    process_fail("the rank lost its connection to the site's gateway (%s); see the site's log",
                 result == 0 ? "closed" : strerror(errno));
}

size_t gateway_read(struct iovec *parts, size_t count)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};

    return bytes_moved(recvmsg(gateway_socket, &message, MSG_DONTWAIT));
}

void gateway_begin_batch(void)
{
    batch = BATCH_EMPTY;
}

void gateway_end_batch(void)
{
    /* Setting this again sends what TCP has held back. */
    if (batch == BATCH_WRITTEN)
        setsockopt(gateway_socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    batch = BATCH_NONE;
}

size_t gateway_write(struct iovec *parts, size_t count)
{
    int flags = MSG_DONTWAIT | MSG_NOSIGNAL | (batch == BATCH_NONE ? 0 : MSG_MORE);
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    size_t written = bytes_moved(sendmsg(gateway_socket, &message, flags));
    size_t offered = 0;

    if (batch == BATCH_EMPTY)
        batch = BATCH_WRITTEN;
    for (size_t i = 0; i < count; i++)
        offered += parts[i].iov_len;
    atomic_store_explicit(&write_fell_short, written < offered, memory_order_relaxed);
    return written;
}

void gateway_wait(int other, long nanoseconds)
{
    struct pollfd events[] = {
        {.fd = gateway_socket, .events = POLLIN | (write_fell_short ? POLLOUT : 0)},
        {.fd = other, .events = POLLIN},
    };

    sleepers++;
    ppoll(events, 2, &(struct timespec){.tv_nsec = nanoseconds}, nullptr);
    sleepers--;
}

bool gateway_has_sleeper(void)
{
    return sleepers > 0;
}
