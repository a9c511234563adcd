/* Three members in one process, with real sockets: two gateways and a launcher. */
#include "transport/gateway/gateway.h"

#include "common/io/socket_channel.h"
#include "common/io/trunk.h"
#include "common/test/unit.h"
#include "common/util/units.h"
#include "transport/gateway/rank_contract.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SITES = 2, LAUNCHER = SITES, MEMBERS, RANKS = 4 };
static const uint32_t site_of[RANKS] = {0, 0, 1, 1};

struct member {
    struct overlay *overlay;
    char heard[64];
    struct rate_cap cap;
};

static struct event_base *loop;
static struct member members[MEMBERS];
static struct gateway *gateways[SITES];
static struct channel *ranks[RANKS];

static void heard(void *context, unsigned, const char *data, size_t size)
{
    strncat(((struct member *)context)->heard, data, size);
}

static void tick(void *)
{
}

static struct overlay *join(unsigned member, uint32_t incarnation)
{
    static const struct overlay_handlers handlers = {heard, tick, nullptr};

    members[member].heard[0] = '\0';
    return overlay_create(loop, member, MEMBERS, incarnation, &handlers, &members[member]);
}

/* Returns a descriptor with which to break the stream. */
static int connect_members(unsigned a, unsigned b)
{
    int pair[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    link_add_stream(overlay_link(members[a].overlay, b),
                    socket_channel_open(loop, pair[0], nullptr));
    link_add_stream(overlay_link(members[b].overlay, a),
                    socket_channel_open(loop, pair[1], nullptr));
    return pair[0];
}

static void limit_rate(unsigned member, double bytes_per_second)
{
    members[member].cap = (struct rate_cap){.bytes_per_second = bytes_per_second};
    overlay_set_cap(members[member].overlay, &members[member].cap);
}

static bool are_linked(unsigned a, unsigned b)
{
    return link_stream_count(overlay_link(members[a].overlay, b)) > 0;
}

static int set_up(void **)
{
    loop = loop_create();
    for (unsigned i = 0; i < MEMBERS; i++)
        members[i].overlay = join(i, 1);
    for (unsigned site = 0; site < SITES; site++)
        gateways[site] = gateway_create(loop, members[site].overlay, site, SITES, site_of, RANKS);
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        int pair[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
        gateway_add_rank(gateways[site_of[rank]], socket_channel_open(loop, pair[0], nullptr), rank,
                         0, RANKS);
        ranks[rank] = socket_channel_open(loop, pair[1], nullptr);
    }
    return 0;
}

static int tear_down(void **)
{
    for (size_t i = 0; i < RANKS; i++)
        channel_destroy(ranks[i]);
    for (size_t i = 0; i < SITES; i++)
        gateway_destroy(gateways[i]);
    for (size_t i = 0; i < MEMBERS; i++)
        overlay_destroy(members[i].overlay);
    event_base_free(loop);
    return 0;
}

#define RUN_UNTIL(condition)                                                                       \
    for (double give_up_at = time_monotonic() + 30; !(condition);                                  \
         event_base_loop(loop, EVLOOP_ONCE))                                                       \
    assert_true(time_monotonic() < give_up_at)

static void send_numbered(uint32_t from, uint32_t to, uint32_t number, uint32_t length)
{
    static char body[RANK_FRAME_MAX];

    memcpy(body, &number, sizeof number);
    evbuffer_add(ranks[from]->output, &(struct rank_frame){length, to}, sizeof(struct rank_frame));
    evbuffer_add(ranks[from]->output, body, length);
}

/* Returns how many have arrived in all. */
static uint32_t receive_numbered(uint32_t from, uint32_t to, uint32_t *count)
{
    struct evbuffer *input = ranks[to]->input;
    struct {
        struct rank_frame frame;
        uint32_t number;
    } start;

    while (evbuffer_copyout(input, &start, sizeof start) == sizeof start
           && evbuffer_get_length(input) >= sizeof start.frame + start.frame.length) {
        assert_int_equal(start.frame.peer, from);
        assert_int_equal(start.number, (*count)++);
        evbuffer_drain(input, sizeof start.frame + start.frame.length);
    }
    return *count;
}

TEST(frames_and_broadcasts_cross_a_relay)
{
    uint32_t received = 0;

    overlay_broadcast(members[0].overlay, "early", 5);
    send_numbered(0, 3, 0, 100);
    connect_members(0, LAUNCHER);
    connect_members(1, LAUNCHER);
    overlay_broadcast(members[0].overlay, " late", 5);
    RUN_UNTIL(receive_numbered(0, 3, &received) == 1 && strlen(members[1].heard) >= 10);
    assert_string_equal(members[1].heard, "early late");
}

TEST(frames_arrive_once_and_in_order_while_streams_break)
{
    enum { TOTAL = 1500, BURST = 25 };
    int streams[5];
    uint32_t sent = 0, received = 0;

    while (sent < TOTAL) {
        for (size_t i = 0; i < COUNT_OF(streams); i++)
            streams[i] = connect_members(0, 1);
        for (int i = 0; i < BURST; i++)
            send_numbered(1, 2, sent++, 4 + (uint32_t)random_below(random_below(2) ? 60 : 100000));
        RUN_UNTIL(receive_numbered(1, 2, &received) + BURST >= sent);
        size_t victim = random_below(COUNT_OF(streams));
        shutdown(streams[victim], SHUT_RDWR);
        RUN_UNTIL(!are_linked(0, 1) && !are_linked(1, 0));
    }
    connect_members(0, 1);
    RUN_UNTIL(receive_numbered(1, 2, &received) == TOTAL);
}

TEST(a_rank_that_does_not_read_holds_up_only_those_who_send_to_it)
{
    enum { FLOOD = 4 * RANK_UNREAD_MAX / RANK_FRAME_MAX, ROUNDS = 2000 };
    uint32_t flooded = 0, received = 0;

    connect_members(0, 1);
    for (uint32_t i = 0; i < FLOOD; i++)
        send_numbered(0, 2, i, RANK_FRAME_MAX);
    for (uint32_t i = 0; i < ROUNDS; i++) {
        send_numbered(1, 3, i, 8);
        RUN_UNTIL(receive_numbered(1, 3, &received) > i);
    }
    assert_true(evbuffer_get_length(ranks[0]->output) > RANK_UNREAD_MAX);
    RUN_UNTIL(receive_numbered(0, 2, &flooded) == FLOOD);
}

static struct link_figures sent_by_first_site(void)
{
    return link_figures(overlay_link(members[0].overlay, 1));
}

TEST(pairs_take_turns_on_a_full_link)
{
    enum { FRAMES = 200, SIZE = 20000 };
    uint32_t early = 0, late = 0;

    limit_rate(0, 4 << 20);
    overlay_set_compression(members[0].overlay, false);
    connect_members(0, 1);
    for (uint32_t i = 0; i < FRAMES; i++)
        send_numbered(0, 2, i, SIZE);
    RUN_UNTIL(receive_numbered(0, 2, &early) >= 10);
    for (uint32_t i = 0; i < 5; i++)
        send_numbered(1, 3, i, SIZE);
    RUN_UNTIL(receive_numbered(0, 2, &early) && receive_numbered(1, 3, &late) == 5);
    assert_in_range(early, 10, FRAMES / 2);
    RUN_UNTIL(receive_numbered(0, 2, &early) == FRAMES);
    assert_in_range(sent_by_first_site().wire_bytes, (FRAMES + 5) * SIZE, (FRAMES + 7) * SIZE);
}

TEST(a_link_that_is_the_limit_compresses)
{
    enum { FRAMES = 100 };
    uint32_t received = 0;

    limit_rate(0, 4 << 20);
    connect_members(0, 1);
    for (uint32_t i = 0; i < FRAMES; i++)
        send_numbered(0, 2, i, RANK_FRAME_MAX);
    RUN_UNTIL(receive_numbered(0, 2, &received) == FRAMES);
    assert_true(sent_by_first_site().wire_bytes < sent_by_first_site().bytes / 4);
}

TEST(what_a_relay_loses_is_sent_again)
{
    enum { FRAMES = 20 };
    uint32_t received = 0;

    limit_rate(LAUNCHER, 1 << 20);
    overlay_set_compression(members[LAUNCHER].overlay, false);
    connect_members(0, LAUNCHER);
    int far_link = connect_members(1, LAUNCHER);
    for (uint32_t i = 0; i < FRAMES; i++)
        send_numbered(0, 2, i, 50000);
    RUN_UNTIL(receive_numbered(0, 2, &received) > 0);
    shutdown(far_link, SHUT_RDWR);
    RUN_UNTIL(gateway_stalled_seconds(gateways[0], 1) > 0);
    connect_members(1, LAUNCHER);
    RUN_UNTIL(receive_numbered(0, 2, &received) == FRAMES);
    RUN_UNTIL(gateway_stalled_seconds(gateways[0], 1) == 0);
}

TEST(what_waits_at_a_slow_relay_is_not)
{
    uint32_t received = 0;

    limit_rate(LAUNCHER, RANK_FRAME_MAX / 4.5);
    overlay_set_compression(members[LAUNCHER].overlay, false);
    connect_members(0, LAUNCHER);
    connect_members(1, LAUNCHER);
    RUN_UNTIL(overlay_has_heard_from(members[0].overlay, 1)
              && topology_is_linked(overlay_topology(members[0].overlay), LAUNCHER, 1));
    send_numbered(0, 2, 0, RANK_FRAME_MAX);
    RUN_UNTIL(receive_numbered(0, 2, &received) == 1);
    assert_in_range(overlay_detour(members[0].overlay, 1)->bytes, RANK_FRAME_MAX,
                    RANK_FRAME_MAX + 1000);
}

TEST(idle_streams_are_closed_and_nothing_is_lost)
{
    struct link *near = overlay_link(members[0].overlay, 1),
                *far = overlay_link(members[1].overlay, 0);
    uint32_t received = 0;
    int last = -1;

    for (int i = 0; i < 2 * TRUNK_LANES_FIRST; i++)
        last = connect_members(0, 1);
    for (uint32_t i = 0; i < TRUNK_IDLE_TICKS; i++) {
        send_numbered(0, 2, i, 20000);
        link_tick(near);
        RUN_UNTIL(receive_numbered(0, 2, &received) > i);
    }
    RUN_UNTIL(fcntl(last, F_GETFD) < 0);
    assert_int_equal(link_stream_count(near), TRUNK_LANES_FIRST);
    RUN_UNTIL(link_stream_count(far) == TRUNK_LANES_FIRST);
    send_numbered(0, 2, TRUNK_IDLE_TICKS, RANK_FRAME_MAX);
    RUN_UNTIL(receive_numbered(0, 2, &received) > TRUNK_IDLE_TICKS);
}

TEST(a_member_that_starts_again_is_heard_from_its_new_start)
{
    connect_members(0, 1);
    connect_members(0, LAUNCHER);
    overlay_broadcast(members[LAUNCHER].overlay, "a", 1);
    overlay_broadcast(members[LAUNCHER].overlay, "b", 1);
    overlay_broadcast(members[1].overlay, "s", 1);
    RUN_UNTIL(strlen(members[1].heard) == 3);
    overlay_destroy(members[LAUNCHER].overlay);
    members[LAUNCHER].overlay = join(LAUNCHER, 2);
    overlay_broadcast(members[LAUNCHER].overlay, "c", 1);
    RUN_UNTIL(!are_linked(0, LAUNCHER));
    connect_members(0, LAUNCHER);
    RUN_UNTIL(strlen(members[1].heard) == 4 && strlen(members[LAUNCHER].heard) == 2);
    assert_string_equal(members[1].heard, "sabc");
    assert_string_equal(members[LAUNCHER].heard, "cs");
}

int main(void)
{
#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(frames_and_broadcasts_cross_a_relay),
        CASE(frames_arrive_once_and_in_order_while_streams_break),
        CASE(a_rank_that_does_not_read_holds_up_only_those_who_send_to_it),
        CASE(pairs_take_turns_on_a_full_link),
        CASE(a_link_that_is_the_limit_compresses),
        CASE(what_a_relay_loses_is_sent_again),
        CASE(what_waits_at_a_slow_relay_is_not),
        CASE(idle_streams_are_closed_and_nothing_is_lost),
        CASE(a_member_that_starts_again_is_heard_from_its_new_start),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
