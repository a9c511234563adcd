/* Pacers that send over a model of two sites' uplinks, on a clock of its own. */
#include "common/io/pacer.h"

#include "common/test/unit.h"

#include <math.h>
#include <sys/param.h>

enum { SENDERS_MAX = 4, PIECES_MAX = 4096, PROBE_TICKS = 10000 };
static const double TICK = 0.0001, CLOCK_OFFSET = 1234.5;

struct wire {
    double rate, free_at; /* a rate of 0 is endless */
};

struct piece {
    struct pacer_echo echo;
    double echo_due;
};

struct sender {
    struct pacer *pacer;
    double round_trip;
    bool is_far_end;  /* it sends the other way */
    struct wire path; /* what follows the uplink */
    double unsent;
    struct piece pieces[PIECES_MAX];
    size_t sent, arrived, echoed;
    double share; /* the bytes that have arrived; after a run, as a share of the uplink */
};

struct model {
    struct wire uplinks[2];
    double late_reads; /* the longest that a busy receiver takes to notice a piece */
    double foreign_queue;
    struct pacer_group *group;
    struct sender senders[SENDERS_MAX];
    size_t count;
    double now;
    long ticks;
    double mean_queue; /* of both uplinks in the last run, in round trips */
};

static double queue_of(const struct wire *wire, double now)
{
    return MAX(wire->free_at - now, 0);
}

/* Returns when the last byte has passed. */
static double pass(struct wire *wire, double now, size_t size)
{
    wire->free_at = MAX(wire->free_at, now) + (wire->rate ? (double)size / wire->rate : 0);
    return wire->free_at;
}

static void send_piece(struct model *model, struct sender *sender, size_t size)
{
    struct wire *uplink = &model->uplinks[sender->is_far_end];
    double queue = queue_of(uplink, model->now) + queue_of(&sender->path, model->now);
    double arrival = pass(&sender->path, pass(uplink, model->now, size), size)
                     + model->foreign_queue + sender->round_trip / 2;

    assert_true(sender->sent - sender->echoed < PIECES_MAX);
    sender->pieces[sender->sent++ % PIECES_MAX].echo =
        (struct pacer_echo){size, model->now, arrival + CLOCK_OFFSET, queue + model->foreign_queue};
    sender->unsent -= (double)size;
    if (size)
        pacer_sent(sender->pacer, model->now, size);
}

static void move_pieces(struct model *model, struct sender *sender)
{
    for (; sender->arrived < sender->sent; sender->arrived++) {
        struct piece *piece = &sender->pieces[sender->arrived % PIECES_MAX];
        if (piece->echo.arrived_at - CLOCK_OFFSET > model->now)
            break;
        piece->echo_due = model->now + queue_of(&model->uplinks[!sender->is_far_end], model->now)
                          + model->late_reads * (double)random_below(100) / 100
                          + sender->round_trip / 2;
        sender->share += (double)piece->echo.bytes;
    }
    for (; sender->echoed < sender->arrived; sender->echoed++) {
        const struct piece *piece = &sender->pieces[sender->echoed % PIECES_MAX];
        if (piece->echo_due > model->now)
            break;
        pacer_delivered(sender->pacer, model->now, piece->echo);
    }
}

static void tick(struct model *model)
{
    double wait;
    size_t size;

    model->now += TICK;
    for (struct sender *sender = model->senders; sender < model->senders + model->count; sender++) {
        move_pieces(model, sender);
        if (model->ticks % PROBE_TICKS == 0)
            send_piece(model, sender, 0);
        while (sender->unsent >= 1 && (size = pacer_allowance(sender->pacer, model->now, &wait)))
            send_piece(model, sender, (size_t)MIN((double)size, sender->unsent));
    }
    model->ticks++;
}

static void run(struct model *model, double seconds)
{
    model->mean_queue = 0;
    for (size_t i = 0; i < model->count; i++)
        model->senders[i].share = 0;
    for (double end = model->now + seconds; model->now < end;) {
        tick(model);
        double queue =
            (queue_of(&model->uplinks[0], model->now) + queue_of(&model->uplinks[1], model->now))
            / model->senders[0].round_trip;
        model->mean_queue += queue * TICK / seconds;
    }
    for (size_t i = 0; i < model->count; i++)
        model->senders[i].share /= seconds * model->uplinks[0].rate;
}

/* The first `count` senders each send `bytes`. Returns the uplink's share of the time that this
 * takes, apart from one crossing. */
static double burst(struct model *model, size_t count, double bytes)
{
    const double began = model->now;

    for (size_t i = 0; i < count; i++) {
        model->senders[i].unsent = bytes;
        model->senders[i].share = 0;
    }
    for (const struct sender *sender = model->senders; sender < model->senders + count; sender++)
        while (sender->share < bytes - 1)
            tick(model);
    double took = model->now - began - model->senders[0].round_trip / 2;
    run(model, 0.1);
    return (double)count * bytes / model->uplinks[0].rate / took;
}

static struct model *create_model(double megabits)
{
    struct model *model = xcalloc(1, sizeof *model);

    model->uplinks[0].rate = model->uplinks[1].rate = megabits * 125000;
    model->group = pacer_group_create();
    return model;
}

/* It has no end of bytes to send. */
static struct sender *add_sender(struct model *model, double round_trip, struct pacer_group *group)
{
    struct sender *sender = &model->senders[model->count++];

    sender->pacer = pacer_create(group);
    sender->round_trip = round_trip;
    sender->unsent = INFINITY;
    send_piece(model, sender, 0);
    return sender;
}

static struct model *start(double megabits, double round_trip)
{
    struct model *model = create_model(megabits);

    add_sender(model, round_trip, nullptr);
    run(model, 50 * round_trip);
    return model;
}

static void finish(struct model *model)
{
    for (size_t i = 0; i < model->count; i++)
        pacer_destroy(model->senders[i].pacer);
    pacer_group_destroy(model->group);
    free(model);
}

#define assert_percent(share, least, most) assert_in_range((long)(100 * (share)), least, most)

static const double MEGABITS[] = {12, 70, 333, 2500}, ROUND_TRIPS[] = {0.017, 0.065, 0.25};
enum { LINKS = COUNT_OF(MEGABITS) * COUNT_OF(ROUND_TRIPS) };

static struct model *start_link(size_t number)
{
    return start(MEGABITS[number % COUNT_OF(MEGABITS)], ROUND_TRIPS[number / COUNT_OF(MEGABITS)]);
}

TEST(any_link_is_filled_and_its_queue_stays_short)
{
    for (size_t i = 0; i < LINKS; i++) {
        struct model *model = start_link(i);
        run(model, 25);
        assert_percent(model->senders[0].share, 97, 101);
        assert_percent(model->mean_queue, 0, 15);
        assert_percent(pacer_found_rate(model->senders[0].pacer) / model->uplinks[0].rate, 85, 115);
        finish(model);
    }
}

TEST(so_it_is_each_way_at_once)
{
    for (size_t i = 0; i < LINKS; i++) {
        struct model *model = start_link(i);
        add_sender(model, model->senders[0].round_trip, nullptr)->is_far_end = true;
        run(model, 50 * model->senders[0].round_trip);
        run(model, 25);
        assert_percent(MIN(model->senders[0].share, model->senders[1].share), 94, 101);
        /* On the least link, the shortest piece takes a ninth of a round trip. */
        assert_percent(model->mean_queue, 0, i ? 22 : 40);
        finish(model);
    }
}

TEST(latecomers_get_their_share)
{
    struct model *model = start(200, 0.03);

    while (model->count < 3) {
        add_sender(model, 0.03, nullptr);
        run(model, 3);
    }
    run(model, 5);
    run(model, 30);
    for (size_t i = 0; i < model->count; i++)
        assert_percent(model->senders[i].share, 25, 42);
    assert_percent(model->mean_queue, 0, 20);
    finish(model);
}

TEST(and_most_of_it_within_seconds)
{
    for (int i = 0; i < 8; i++) {
        struct model *model = start(100 + 40 * i, 0.04);
        run(model, 0.13 * i);
        add_sender(model, 0.04, nullptr);
        run(model, 2);
        run(model, 4);
        assert_percent(model->senders[1].share, 30, 70);
        finish(model);
    }
}

TEST(near_and_far_peers_share_an_uplink)
{
    struct model *model = create_model(300);

    for (size_t i = 0; i < 3; i++) {
        add_sender(model, 0.02 + 0.03 * (double)i, model->group);
        run(model, 2);
    }
    run(model, 10);
    for (size_t i = 0; i < model->count; i++)
        assert_percent(model->senders[i].share, 28, 38);
    assert_percent(model->mean_queue, 0, 25);
    finish(model);
}

TEST(slow_paths_do_not_hold_back_a_fast_one)
{
    struct model *model = create_model(400);

    for (size_t i = 0; i < 2; i++)
        add_sender(model, 0.03, model->group)->path.rate = model->uplinks[0].rate / 20;
    run(model, 5);
    add_sender(model, 0.03, model->group);
    run(model, 2);
    run(model, 10);
    assert_percent(MIN(model->senders[0].share, model->senders[1].share), 4, 5);
    assert_percent(model->senders[2].share, 85, 92);
    finish(model);
}

/* As a program does that calls different collectives in turn. */
TEST(bursts_to_one_peer_or_to_all_get_the_whole_uplink)
{
    for (size_t i = 1; i < COUNT_OF(MEGABITS); i++) {
        struct model *model = create_model(MEGABITS[i]);
        const double window = model->uplinks[0].rate * 0.025;
        while (model->count < 3)
            add_sender(model, 0.025, model->group)->unsent = 0;
        for (int round = 0; round < 20; round++) {
            double to_all = burst(model, 3, 1.5 * window), to_one = burst(model, 1, 2 * window);
            if (round >= 3) {
                assert_percent(to_all, 90, 101);
                assert_percent(to_one, 90, 101);
            }
        }
        finish(model);
    }
}

TEST(a_rate_that_falls_and_rises_is_followed)
{
    struct model *model = start(400, 0.04);

    for (int change = 0; change < 2; change++) {
        model->uplinks[0].rate *= change ? 5 : 0.2;
        run(model, 10);
        run(model, 10);
        assert_percent(model->senders[0].share, 96, 101);
        assert_percent(model->mean_queue, 0, 15);
    }
    finish(model);
}

TEST(a_busy_receiver_is_not_taken_for_a_full_link)
{
    struct model *model = start(100, 0.02);

    model->late_reads = 0.015;
    run(model, 3);
    run(model, 10);
    assert_percent(model->senders[0].share, 90, 101);
    finish(model);
}

TEST(a_queue_that_others_keep_full_is_contended_for)
{
    for (size_t count = 1; count <= 2; count++) {
        struct model *model = create_model(100);
        while (model->count < count)
            add_sender(model, 0.02, model->group);
        run(model, 1);
        model->foreign_queue = 0.012;
        run(model, 1);
        for (size_t i = 0; i < count; i++)
            assert_true(pacer_is_contending(model->senders[i].pacer));
        model->foreign_queue = 0;
        run(model, 9);
        assert_false(pacer_is_contending(model->senders[0].pacer));
        finish(model);
    }
}

TEST(a_contender_takes_up_room_however_long_that_queue_is)
{
    struct model *model = start(100, 0.02);

    model->foreign_queue = 0.02;
    run(model, 2);
    model->uplinks[0].rate *= 4;
    run(model, 1);
    run(model, 2);
    assert_percent(model->senders[0].share, 80, 101);
    finish(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_link_is_filled_and_its_queue_stays_short),
        cmocka_unit_test(so_it_is_each_way_at_once),
        cmocka_unit_test(latecomers_get_their_share),
        cmocka_unit_test(and_most_of_it_within_seconds),
        cmocka_unit_test(near_and_far_peers_share_an_uplink),
        cmocka_unit_test(slow_paths_do_not_hold_back_a_fast_one),
        cmocka_unit_test(bursts_to_one_peer_or_to_all_get_the_whole_uplink),
        cmocka_unit_test(a_rate_that_falls_and_rises_is_followed),
        cmocka_unit_test(a_busy_receiver_is_not_taken_for_a_full_link),
        cmocka_unit_test(a_queue_that_others_keep_full_is_contended_for),
        cmocka_unit_test(a_contender_takes_up_room_however_long_that_queue_is),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
