/* The window is judged once in each round trip, by the least delay of that round's pieces, which
 * neither a repeated segment nor a late wake-up can raise. While the queue is short the window
 * grows, by steps that depend on the time since the last cut and not on its size, so that senders
 * on one link converge on equal shares. When the queue is long the window is cut to a little less
 * than the path holds, which empties the queue and shows the true base delay again. */
#include "common/io/pacer.h"

#include "common/util/memory.h"

#include <math.h>
#include <sys/param.h>

enum {
    SEGMENT = 1448,
    PIECE_MIN = 2760, /* with its headers, two segments */
    PIECE_MAX = 512 << 10,
    PIECES_PER_WINDOW = 24,
    WINDOW_MIN = 3 * PIECE_MIN,
    WINDOW_FIRST = 64 << 10,
    WINDOW_MAX = 128 << 20,
    /* A queue that so many cuts have not emptied is not ours. */
    CUTS_IN_VAIN = 5,
    CALM_ROUNDS_MAX = 8,
};

/* Queues, as shares of the round trip. */
static const double QUEUE_LONG = 0.12, QUEUE_LONG_IN_CONTENTION = 1.5;
static const double QUEUE_LONG_MIN_SECONDS = 0.002;
/* Shares of the window. */
static const double CUT_MARGIN = 0.95, CUT_MOST = 0.5, BURST = 0.125;
static const double BURST_MIN_SECONDS = 0.003; /* timers are no finer */
static const double STEP_MAX_WHEN_QUEUED = 0.04, STEP_MAX = 0.25;
static const double STEP_GROWTH = 1.5, PACE_GAIN = 1.12, TCP_LAG = 1.25;
/* A base delay is kept for one or two of these, to follow new routes and drifting clocks. */
static const double BASE_SECONDS = 10;
/* Contention ends at multiples of this. Senders on one host thus give way together, and cannot
 * keep each other contending. */
static const double CONTENTION_SECONDS = 8;
static const double NEAR_SECONDS = 0.001;
static const double CAP_BURST_SECONDS = 0.02;

struct recent_least {
    double present, earlier, since;
};

struct round {
    double began, least_delay;
    double pieces, bytes, tcp_queue_by_bytes, round_trip_by_bytes;
    size_t most_in_flight;
    bool was_held, follows_cut;
};

struct pacer {
    double window, step, found_rate, mean_round_trip;
    double queue_long, window_before_cuts;
    unsigned cuts;        /* since the queue was last empty */
    unsigned calm_rounds; /* in a row */
    double paced_until, contending_until;
    size_t in_flight;
    bool is_starting;
    struct recent_least round_trip, delay;
    struct round round;
};

static double least_of(const struct recent_least *least)
{
    return MIN(least->present, least->earlier);
}

static void note_least(struct recent_least *least, double now, double value)
{
    if (now - least->since > BASE_SECONDS)
        *least = (struct recent_least){value, least->present, now};
    least->present = MIN(least->present, value);
}

static void begin_round(struct pacer *pacer, double now, bool follows_cut)
{
    pacer->round = (struct round){.began = now,
                                  .least_delay = INFINITY,
                                  .most_in_flight = follows_cut ? 0 : pacer->in_flight,
                                  .follows_cut = follows_cut};
}

struct pacer *pacer_create(enum pacer_place place)
{
    struct pacer *pacer = xcalloc(1, sizeof *pacer);

    *pacer = (struct pacer){.window = WINDOW_FIRST, .step = SEGMENT, .is_starting = true};
    pacer->queue_long = place == PACER_BELOW_ANOTHER ? 2 * QUEUE_LONG : QUEUE_LONG;
    pacer->round_trip = pacer->delay = (struct recent_least){INFINITY, INFINITY, 0};
    begin_round(pacer, 0, false);
    return pacer;
}

void pacer_destroy(struct pacer *pacer)
{
    free(pacer);
}

double pacer_round_trip(const struct pacer *pacer)
{
    return isinf(least_of(&pacer->round_trip)) ? 0 : least_of(&pacer->round_trip);
}

double pacer_found_rate(const struct pacer *pacer)
{
    return pacer->found_rate;
}

double pacer_allowed_rate(const struct pacer *pacer)
{
    return pacer->window / least_of(&pacer->round_trip);
}

bool pacer_is_contending(const struct pacer *pacer)
{
    return pacer->contending_until > 0;
}

bool pacer_is_needless(double round_trip)
{
    return round_trip > 0 && round_trip < NEAR_SECONDS;
}

size_t pacer_allowance(struct pacer *pacer, double now, double *wait)
{
    /* Until the path has been full there is no queue to keep short, and large pieces cost less. */
    double piece = pacer->window / (pacer->is_starting ? PIECES_PER_WINDOW / 3 : PIECES_PER_WINDOW);

    piece = MAX(MIN(piece, PIECE_MAX), PIECE_MIN);
    bool is_full = (double)pacer->in_flight + piece / 2 > pacer->window;
    *wait = is_full ? 0 : MAX(pacer->paced_until - now, 0);
    if (!is_full && *wait == 0)
        return (size_t)piece;
    pacer->round.was_held = true;
    return 0;
}

void pacer_sent(struct pacer *pacer, double now, size_t bytes)
{
    double window_seconds = pacer->mean_round_trip / PACE_GAIN;

    pacer->in_flight += bytes;
    pacer->round.most_in_flight = MAX(pacer->round.most_in_flight, pacer->in_flight);
    if (!pacer->is_starting)
        pacer->paced_until =
            MAX(pacer->paced_until, now - MAX(BURST * window_seconds, BURST_MIN_SECONDS))
            + (double)bytes / pacer->window * window_seconds;
}

static void contend(struct pacer *pacer, double now)
{
    pacer->contending_until = CONTENTION_SECONDS * (double)((long)(now / CONTENTION_SECONDS) + 1);
    pacer->window = pacer->window_before_cuts;
    pacer->cuts = pacer->calm_rounds = 0;
    pacer->step = WINDOW_MAX;
}

/* A piece takes `base` seconds there and back, and lately `queue` more. */
static void cut(struct pacer *pacer, double now, double base, double queue)
{
    double used = MIN(pacer->window, (double)pacer->round.most_in_flight);

    if (pacer->cuts >= CUTS_IN_VAIN && !pacer_is_contending(pacer)) {
        contend(pacer, now);
        return;
    }
    pacer->found_rate = used / (base + queue);
    pacer->window = MAX(used * MAX(CUT_MARGIN * base / (base + queue), CUT_MOST), WINDOW_MIN);
    if (!pacer->cuts++)
        pacer->window_before_cuts = used;
    pacer->mean_round_trip = MAX(pacer->mean_round_trip - queue, base);
    pacer->step = SEGMENT / 2.0;
    pacer->is_starting = false;
}

static void grow(struct pacer *pacer, bool is_queued)
{
    double most = pacer->window * (is_queued ? STEP_MAX_WHEN_QUEUED : STEP_MAX);

    pacer->window = MIN(pacer->window + MIN(pacer->step, most), WINDOW_MAX);
    pacer->step = MIN(pacer->step * STEP_GROWTH, WINDOW_MAX);
}

/* Returns whether the window was cut. */
static bool judge_round(struct pacer *pacer, double now)
{
    const struct round *round = &pacer->round;
    double share = pacer_is_contending(pacer) ? QUEUE_LONG_IN_CONTENTION : pacer->queue_long;
    double too_long = MAX(share * pacer_round_trip(pacer), QUEUE_LONG_MIN_SECONDS);
    /* The time that the link takes over the piece itself is no queue. */
    double own_time =
        pacer_round_trip(pacer) * MIN(round->bytes / round->pieces / pacer->window, QUEUE_LONG);
    /* TCP's figure is an average that lags, so it is given the benefit of the doubt. */
    double queue = MIN(round->least_delay - least_of(&pacer->delay) - own_time,
                       TCP_LAG * round->tcp_queue_by_bytes / round->bytes);

    bool is_calm = queue < pacer->queue_long * pacer_round_trip(pacer);
    pacer->calm_rounds = is_calm ? pacer->calm_rounds + 1 : 0;
    if (queue <= too_long) {
        if (queue < too_long / 2)
            pacer->cuts = 0;
        if (round->was_held && !pacer->is_starting)
            grow(pacer, queue > too_long / 3 && !pacer_is_contending(pacer));
        return false;
    }
    /* A sender with little to say learns nothing of its share. */
    if (!round->was_held && (double)round->most_in_flight < pacer->window / 3)
        return false;
    cut(pacer, now, pacer_round_trip(pacer) + own_time, queue);
    return true;
}

void pacer_delivered(struct pacer *pacer, double now, struct pacer_echo echo)
{
    struct round *round = &pacer->round;
    double delay = echo.arrived_at - echo.sent_at;

    note_least(&pacer->round_trip, now, MAX(now - echo.sent_at, 1e-6));
    note_least(&pacer->delay, now, delay);
    if (!echo.bytes)
        return;
    pacer->in_flight -= MIN(echo.bytes, pacer->in_flight);
    if (pacer->is_starting && pacer->window < 2.0 * (double)round->most_in_flight)
        pacer->window = MIN(pacer->window + (double)echo.bytes, WINDOW_MAX);
    if (now > pacer->contending_until || pacer->calm_rounds > CALM_ROUNDS_MAX)
        pacer->contending_until = 0;
    round->least_delay = MIN(round->least_delay, delay);
    round->pieces++;
    round->round_trip_by_bytes += (now - echo.sent_at) * (double)echo.bytes;
    round->bytes += (double)echo.bytes;
    round->tcp_queue_by_bytes += echo.tcp_queue * (double)echo.bytes;
    if (echo.sent_at < round->began)
        return;
    /* The round after a cut tells of what was sent before it. */
    if (!round->follows_cut)
        pacer->mean_round_trip =
            MIN(round->round_trip_by_bytes / round->bytes, 3 * pacer_round_trip(pacer));
    begin_round(pacer, now, !round->follows_cut && judge_round(pacer, now));
}

void pacer_forget(struct pacer *pacer)
{
    pacer->in_flight = 0;
    /* The peer may be another process now, with another clock. */
    pacer->delay = (struct recent_least){INFINITY, INFINITY, 0};
    begin_round(pacer, 0, true);
}

double rate_cap_book(struct rate_cap *cap, double now, size_t bytes)
{
    if (!cap->bytes_per_second)
        return 0;
    cap->booked_until =
        MAX(cap->booked_until, now - CAP_BURST_SECONDS) + (double)bytes / cap->bytes_per_second;
    return cap->booked_until;
}

size_t rate_cap_fit(const struct rate_cap *cap, size_t size)
{
    double burst = MAX(cap->bytes_per_second * CAP_BURST_SECONDS / 2, PIECE_MIN);

    return cap->bytes_per_second && burst < (double)size ? (size_t)burst : size;
}
