/* Pacers that send all they may over a model of one link, on a clock of its own. */
#include "common/io/pacer.h"

#include "common/test/unit.h"

#include <math.h>
#include <sys/param.h>

enum { SENDERS_MAX = 3, PIECES_MAX = 4096, PROBE_TICKS = 10000 };
static const double TICK = 0.0001, CLOCK_OFFSET = 1234.5;

struct model {
    double rate, round_trip;
    double late_reads; /* the longest that a busy receiver takes to notice a piece */
    double foreign_queue;
    size_t senders;

    double now, link_free_at;
    struct pacer *pacers[SENDERS_MAX];
    struct piece {
        size_t sender;
        struct pacer_echo echo;
    } pieces[PIECES_MAX];
    size_t first, end;
    double delivered[SENDERS_MAX], mean_queue; /* in the last run */
};

static double queue_of(const struct model *model)
{
    return MAX(model->link_free_at - model->now, 0) + model->foreign_queue;
}

static void send_piece(struct model *model, size_t sender, size_t size)
{
    double queue = queue_of(model), late = model->late_reads * (double)random_below(100) / 100;

    model->link_free_at = MAX(model->link_free_at, model->now) + (double)size / model->rate;
    double arrival = model->link_free_at + model->foreign_queue + model->round_trip / 2 + late;
    assert_true(model->end - model->first < PIECES_MAX);
    model->pieces[model->end++ % PIECES_MAX] =
        (struct piece){sender, {size, model->now, arrival + CLOCK_OFFSET, queue}};
    if (size)
        pacer_sent(model->pacers[sender], model->now, size);
}

static void deliver_due(struct model *model)
{
    for (; model->first < model->end; model->first++) {
        const struct piece *piece = &model->pieces[model->first % PIECES_MAX];
        if (piece->echo.arrived_at - CLOCK_OFFSET + model->round_trip / 2 > model->now)
            return;
        model->delivered[piece->sender] += (double)piece->echo.bytes;
        pacer_delivered(model->pacers[piece->sender], model->now, piece->echo);
    }
}

/* Leaves each sender's share of the link in `delivered`. */
static void run(struct model *model, double seconds)
{
    double wait;

    model->mean_queue = 0;
    memset(model->delivered, 0, sizeof model->delivered);
    for (long tick = 0; tick < (long)(seconds / TICK); tick++) {
        model->now += TICK;
        deliver_due(model);
        for (size_t i = 0; tick % PROBE_TICKS == 0 && i < model->senders; i++)
            send_piece(model, i, 0);
        for (size_t i = 0; i < model->senders; i++)
            for (size_t size; (size = pacer_allowance(model->pacers[i], model->now, &wait));)
                send_piece(model, i, size);
        model->mean_queue += queue_of(model) * TICK / seconds / model->round_trip;
    }
    for (size_t i = 0; i < model->senders; i++)
        model->delivered[i] /= seconds * model->rate;
}

static struct model *start(double megabits, double round_trip)
{
    struct model *model = xcalloc(1, sizeof *model);

    model->rate = megabits * 125000;
    model->round_trip = round_trip;
    model->senders = 1;
    for (size_t i = 0; i < SENDERS_MAX; i++)
        model->pacers[i] = pacer_create(PACER_ALONE);
    run(model, 50 * round_trip);
    return model;
}

static void finish(struct model *model)
{
    for (size_t i = 0; i < SENDERS_MAX; i++)
        pacer_destroy(model->pacers[i]);
    free(model);
}

#define assert_percent(share, least, most) assert_in_range((long)(100 * (share)), least, most)

TEST(any_link_is_filled_and_its_queue_stays_short)
{
    static const double megabits[] = {12, 70, 333, 2500}, round_trips[] = {0.017, 0.065, 0.25};

    for (size_t i = 0; i < COUNT_OF(megabits) * COUNT_OF(round_trips); i++) {
        struct model *model =
            start(megabits[i % COUNT_OF(megabits)], round_trips[i / COUNT_OF(megabits)]);
        run(model, 25);
        assert_percent(model->delivered[0], 93, 101);
        assert_percent(model->mean_queue, 0, 25);
        assert_percent(pacer_found_rate(model->pacers[0]) / model->rate, 85, 115);
        finish(model);
    }
}

TEST(latecomers_get_their_share)
{
    struct model *model = start(200, 0.03);

    for (model->senders = 2; model->senders < SENDERS_MAX; model->senders++)
        run(model, 3);
    run(model, 10);
    run(model, 30);
    for (size_t i = 0; i < SENDERS_MAX; i++)
        assert_percent(model->delivered[i], 22, 45);
    assert_percent(model->mean_queue, 0, 30);
    finish(model);
}

TEST(a_rate_that_falls_and_rises_is_followed)
{
    struct model *model = start(400, 0.04);

    for (int change = 0; change < 2; change++) {
        model->rate *= change ? 5 : 0.2;
        run(model, 10);
        run(model, 10);
        assert_percent(model->delivered[0], 93, 101);
        assert_percent(model->mean_queue, 0, 25);
    }
    finish(model);
}

TEST(a_busy_receiver_is_not_taken_for_a_full_link)
{
    struct model *model = start(100, 0.02);

    model->late_reads = 0.015;
    run(model, 3);
    run(model, 10);
    assert_percent(model->delivered[0], 70, 101);
    finish(model);
}

TEST(a_queue_that_others_keep_full_is_contended_for)
{
    struct model *model = start(100, 0.02);

    model->foreign_queue = 0.012;
    run(model, 1);
    assert_true(pacer_is_contending(model->pacers[0]));
    model->foreign_queue = 0;
    run(model, 9);
    assert_false(pacer_is_contending(model->pacers[0]));
    finish(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_link_is_filled_and_its_queue_stays_short),
        cmocka_unit_test(latecomers_get_their_share),
        cmocka_unit_test(a_rate_that_falls_and_rises_is_followed),
        cmocka_unit_test(a_busy_receiver_is_not_taken_for_a_full_link),
        cmocka_unit_test(a_queue_that_others_keep_full_is_contended_for),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
