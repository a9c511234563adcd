#include "common/io/stripe.h"

#include "common/io/address.h"
#include "common/io/socket_channel.h"
#include "common/test/unit.h"
#include "common/util/units.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LANES = 5, LATE_LANE = 2, TOTAL = 6 << 20, WRITE_MAX = 900 << 10, PATIENCE_SECONDS = 60 };

struct pair {
    struct event_base *loop;
    struct channel *near, *far;
    struct channel *latecomer; /* the far end of a lane that `far` has not been given */
    int near_sockets[LANES];
    size_t written, read;
    double deadline;
};

static char content[TOTAL];

static struct channel *join(struct channel *stripe, struct channel *lane)
{
    if (!stripe)
        return stripe_open(lane);
    stripe_add(stripe, lane);
    return stripe;
}

/* The first lane for bulk data is the one that joins the far stripe late. */
static struct pair open_pair(void)
{
    struct pair pair = {.loop = loop_create(), .deadline = time_monotonic() + PATIENCE_SECONDS};
    int sockets[2];

    for (size_t i = 0; i < TOTAL; i++)
        content[i] = (char)random_below(256);
    for (size_t i = 0; i < LANES; i++) {
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
        pair.near_sockets[i] = sockets[0];
        pair.near = join(pair.near, socket_channel_open(pair.loop, sockets[0], nullptr));
        struct channel *far_end = socket_channel_open(pair.loop, sockets[1], nullptr);
        if (i == LATE_LANE)
            pair.latecomer = far_end;
        else
            pair.far = join(pair.far, far_end);
    }
    return pair;
}

static void close_pair(struct pair *pair)
{
    channel_destroy(pair->near);
    channel_destroy(pair->far);
    event_base_free(pair->loop);
}

static void write_some(struct pair *pair)
{
    size_t size = random_below(random_below(2) ? WRITE_MAX : 100);

    size = MIN(size, TOTAL - pair->written);
    if (channel_has_room(pair->near) && !pair->near->output_ended) {
        evbuffer_add(pair->near->output, content + pair->written, size);
        pair->written += size;
    }
    if (pair->written == TOTAL)
        channel_end(pair->near);
    event_base_loop(pair->loop, EVLOOP_NONBLOCK);
    assert_true(time_monotonic() < pair->deadline);
}

static void read_some(struct pair *pair)
{
    struct evbuffer *input = pair->far->input;
    size_t size = random_below(evbuffer_get_length(input) + 1);

    if (size)
        assert_memory_equal(evbuffer_pullup(input, (ssize_t)size), content + pair->read, size);
    evbuffer_drain(input, size);
    pair->read += size;
}

static void run_to_the_end(struct pair *pair)
{
    while (!channel_is_exhausted(pair->far) && !pair->far->failure) {
        write_some(pair);
        read_some(pair);
    }
}

TEST(bytes_arrive_in_order_though_a_lane_joins_late)
{
    struct pair pair = open_pair();

    for (int i = 0; i < 100 && pair.written < TOTAL / 2; i++)
        write_some(&pair);
    assert_true(evbuffer_get_length(pair.far->input) < pair.written);
    stripe_add(pair.far, pair.latecomer);
    run_to_the_end(&pair);
    assert_null(pair.far->failure);
    assert_int_equal(pair.read, TOTAL);
    close_pair(&pair);
}

TEST(a_reader_that_stops_stops_the_writer)
{
    struct pair pair = open_pair();

    stripe_add(pair.far, pair.latecomer);
    for (int i = 0; i < 1000; i++) {
        if (channel_has_room(pair.near))
            evbuffer_add(pair.near->output, content, WRITE_MAX);
        event_base_loop(pair.loop, EVLOOP_NONBLOCK);
    }
    assert_false(channel_has_room(pair.near));
    assert_in_range(evbuffer_get_length(pair.far->input), 1, 2 << 20);
    close_pair(&pair);
}

TEST(a_cut_lane_is_a_failure_and_never_an_end)
{
    struct pair pair = open_pair();

    stripe_add(pair.far, pair.latecomer);
    while (pair.read < TOTAL / 8) {
        write_some(&pair);
        read_some(&pair);
    }
    shutdown(pair.near_sockets[3], SHUT_RDWR);
    while (!pair.near->failure) {
        write_some(&pair);
        read_some(&pair);
    }
    channel_drop(&pair.near);
    while (!pair.far->failure && time_monotonic() < pair.deadline) {
        event_base_loop(pair.loop, EVLOOP_NONBLOCK);
        read_some(&pair);
    }
    assert_non_null(pair.far->failure);
    assert_false(pair.far->input_ended);
    close_pair(&pair);
}

/* A lane that nobody reads, and whose TCP windows stay small. */
static struct channel *open_slow_lane(struct event_base *loop, int listener)
{
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    assert_int_equal(setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &(int){1000}, sizeof(int)), 0);
    assert_int_equal(getsockname(listener, &address, &size), 0);
    assert_int_equal(connect(fd, &address, size), 0);
    return socket_channel_open(loop, fd, nullptr);
}

TEST(little_waits_in_the_lanes_of_a_slow_link)
{
    struct error err;
    struct event_base *loop = loop_create();
    struct channel *stripe = nullptr;
    int listener = address_listen("127.0.0.1", 0, &err);

    assert_int_equal(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){4096}, sizeof(int)), 0);
    for (size_t i = 0; i < LANES; i++)
        stripe = join(stripe, open_slow_lane(loop, listener));
    evbuffer_add(stripe->output, content, TOTAL);
    for (int i = 0; i < 1000; i++)
        event_base_loop(loop, EVLOOP_NONBLOCK);
    assert_in_range(TOTAL - evbuffer_get_length(stripe->output), 1, LANES * (200 << 10));
    channel_destroy(stripe);
    event_base_free(loop);
    close(listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_arrive_in_order_though_a_lane_joins_late),
        cmocka_unit_test(a_reader_that_stops_stops_the_writer),
        cmocka_unit_test(a_cut_lane_is_a_failure_and_never_an_end),
        cmocka_unit_test(little_waits_in_the_lanes_of_a_slow_link),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
