/* The window is judged once in each round trip, by the least delay of that round's later pieces,
 * which neither a repeated segment nor a late wake-up can raise. While the queue is short the
 * window grows, by steps that depend more on the time since the last cut than on its size, so that
 * senders on one link converge on equal shares. When the queue is long the window is cut to a
 * little less than was delivered, and a pause empties the queue and shows the base delay again.
 *
 * A window is kept as a rate, its bytes over the least round trip. Pieces leave at that rate, and
 * the rates of near and far peers can be added. */
#include "common/io/pacer.h"

#include "common/util/memory.h"

#include <math.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    SEGMENT = 1448,
    PIECE_MIN = 2836, /* with its headers, two segments */
    PIECE_MAX = 512 << 10,
    PIECES_PER_WINDOW = 24,
    WINDOW_MIN = 3 * PIECE_MIN,
    WINDOW_FIRST = 64 << 10,
    WINDOW_MAX = 128 << 20,
    ROUND_PIECES_MIN = 3,
    /* A queue that so many cuts have not emptied is not ours. */
    CUTS_IN_VAIN = 5,
    CALM_ROUNDS_MAX = 8,
};

/* Shares of the round trip. */
static const double QUEUE_LONG = 0.07, QUEUE_SEVERE = 0.25, QUEUE_LONG_IN_CONTENTION = 1.5;
static const double OWN_TIME_MAX = 0.12, BURST = 0.04, BURST_WHEN_LATE = 0.25;
static const double QUEUE_LONG_MIN_SECONDS = 0.0015, BURST_MIN_SECONDS = 0.001;
/* Shares of the window. */
static const double CUT_MARGIN = 0.98, CUT_MOST = 0.5, CUT_MOST_IN_DOUBT = 0.85, USE_MIN = 0.6;
static const double STEP_MAX_WHEN_QUEUED = 0.025, STEP_MAX = 0.25;
static const double STEP_GROWTH = 1.5, TCP_LAG = 1.25;
/* A base delay is kept for one or two of these, to follow new routes and drifting clocks. */
static const double BASE_SECONDS = 10;
/* Contention ends at multiples of this. Senders on one host thus give way together, and cannot
 * keep each other contending. */
static const double CONTENTION_SECONDS = 8;
static const double STEP_SCALE = 12;       /* bytes */
static const double ECHO_QUEUE_FALL = 0.1; /* seconds in each second */
/* Another path has the same queue if it has this share of it, or a long one too. */
static const double LIKE_QUEUE = 0.6;
static const double NEAR_SECONDS = 0.001;
static const double CAP_BURST_SECONDS = 0.02;

struct recent_least {
    double present, earlier, since;
};

/* In bytes a second. */
struct limit {
    double rate; /* 0 until the first cut */
    double step, grown_at;
    double found_rate, rate_before_cuts;
    unsigned cuts; /* since the queue was last empty */
};

/* From one echo to that of the first piece sent after it, or of the last piece of a burst. */
struct round {
    double began, first_arrival, last_arrival;
    double group_bytes_before;
    size_t first_in_flight, most_in_flight;
    double pieces, bytes, tcp_queue_by_bytes;
    double least_queue, bytes_at_half, arrival_at_half; /* of its second half */
    bool was_held, follows_cut;
};

struct pacer_group {
    struct pacer *pacers;
    struct limit limit;
    double bytes; /* delivered so far */
};

struct pacer {
    struct pacer_group *group, alone;
    struct pacer *prev, *next;
    struct limit limit;
    double opening_window; /* stands in for the limit until there is one */
    unsigned calm_rounds;  /* in a row */
    double sent_at, paced_until, waiting_until, contending_until;
    bool awaits_timer, has_paused;
    size_t in_flight;
    struct recent_least round_trip, delay, echo_delay;
    double echoed_at, last_queue, echo_queue; /* of the last piece: there, and on the way back */
    struct round round;
};

static const struct recent_least NO_LEAST = {INFINITY, INFINITY, 0};

static double least_of(const struct recent_least *least)
{
    return MIN(least->present, least->earlier);
}

/* Returns by how much the value exceeds the least. */
static double note_least(struct recent_least *least, double now, double value)
{
    if (now - least->since > BASE_SECONDS)
        *least = (struct recent_least){value, least->present, now};
    least->present = MIN(least->present, value);
    return value - least_of(least);
}

static void begin_round(struct pacer *pacer, double now, bool follows_cut)
{
    pacer->round = (struct round){.began = now,
                                  .first_arrival = pacer->round.last_arrival,
                                  .last_arrival = pacer->round.last_arrival,
                                  .group_bytes_before = pacer->group->bytes,
                                  .first_in_flight = pacer->in_flight,
                                  .most_in_flight = pacer->in_flight,
                                  .least_queue = INFINITY,
                                  .follows_cut = follows_cut};
}

struct pacer_group *pacer_group_create(void)
{
    return xcalloc(1, sizeof(struct pacer_group));
}

void pacer_group_destroy(struct pacer_group *group)
{
    free(group);
}

struct pacer *pacer_create(struct pacer_group *group)
{
    struct pacer *pacer = xcalloc(1, sizeof *pacer);

    pacer->group = group ? group : &pacer->alone;
    DL_APPEND(pacer->group->pacers, pacer);
    pacer->opening_window = WINDOW_FIRST;
    pacer->round_trip = pacer->delay = pacer->echo_delay = NO_LEAST;
    begin_round(pacer, 0, false);
    return pacer;
}

void pacer_destroy(struct pacer *pacer)
{
    if (pacer)
        DL_DELETE(pacer->group->pacers, pacer);
    free(pacer);
}

double pacer_round_trip(const struct pacer *pacer)
{
    return isinf(least_of(&pacer->round_trip)) ? 0 : least_of(&pacer->round_trip);
}

double pacer_found_rate(const struct pacer *pacer)
{
    return pacer->limit.found_rate ? pacer->limit.found_rate : pacer->group->limit.found_rate;
}

bool pacer_is_contending(const struct pacer *pacer)
{
    return pacer->contending_until > 0;
}

bool pacer_is_needless(double round_trip)
{
    return round_trip > 0 && round_trip < NEAR_SECONDS;
}

/* Sending. */

static double rate_of(const struct pacer *pacer, double window)
{
    return window / least_of(&pacer->round_trip);
}

static double own_rate(const struct pacer *pacer)
{
    return pacer->limit.rate ? pacer->limit.rate : rate_of(pacer, pacer->opening_window);
}

/* An equal part of the group's rate or, if that is more, all that the others leave. */
static double share_of_group(const struct pacer *pacer, double now)
{
    const struct pacer_group *group = pacer->group;
    const struct pacer *other;
    double waiting = 1, left = group->limit.rate;

    if (!group->limit.rate)
        return INFINITY;
    DL_FOREACH (group->pacers, other)
        waiting += other != pacer && now < other->waiting_until;
    double equal = group->limit.rate / waiting;
    DL_FOREACH (group->pacers, other)
        if (other != pacer)
            left -= MAX(rate_of(other, (double)other->in_flight),
                        now < other->waiting_until ? MIN(own_rate(other), equal) : 0);
    return MAX(MAX(equal, left), rate_of(pacer, WINDOW_MIN));
}

double pacer_allowed_rate(const struct pacer *pacer, double now)
{
    return MIN(own_rate(pacer), share_of_group(pacer, now));
}

/* The rate of the narrowest link, as far as that is known. */
static double whole_rate(const struct pacer *pacer)
{
    return pacer->group->limit.rate ? MIN(own_rate(pacer), pacer->group->limit.rate)
                                    : own_rate(pacer);
}

static bool has_limit(const struct pacer *pacer)
{
    return pacer_round_trip(pacer) && (pacer->limit.rate || pacer->group->limit.rate);
}

size_t pacer_allowance(struct pacer *pacer, double now, double *wait)
{
    /* Until the path has been full there is no queue to keep short, and large pieces cost less. */
    double window = pacer->opening_window, piece = 3 * window / PIECES_PER_WINDOW;

    if (has_limit(pacer)) {
        double rate = pacer_allowed_rate(pacer, now), round_trip = pacer_round_trip(pacer);
        /* A piece whose echo waits on the way back has long left our own queue. */
        window = rate * (round_trip + pacer->echo_queue);
        piece = MIN(2 * rate, whole_rate(pacer))
                * MAX(round_trip / PIECES_PER_WINDOW, BURST_MIN_SECONDS / 4);
    }
    piece = MAX(MIN(piece, PIECE_MAX), PIECE_MIN);
    bool is_full = (double)pacer->in_flight > window + piece / 2;
    *wait = is_full ? 0 : MAX(pacer->paced_until - now, 0);
    bool is_held = is_full || *wait > 0;
    double burst = MAX(BURST * pacer_round_trip(pacer), BURST_MIN_SECONDS);
    /* Only a sender that was woken late may make up for lost time. */
    if (!pacer->awaits_timer && now > pacer->sent_at + burst)
        pacer->paced_until = MAX(pacer->paced_until, now - burst);
    pacer->awaits_timer = *wait > 0;
    pacer->round.was_held |= is_held;
    pacer->waiting_until = is_held ? now + pacer_round_trip(pacer) : 0;
    return is_held ? 0 : (size_t)piece;
}

bool pacer_has_paused(const struct pacer *pacer)
{
    return pacer->has_paused;
}

void pacer_sent(struct pacer *pacer, double now, size_t bytes)
{
    double burst = MAX(BURST_WHEN_LATE * pacer_round_trip(pacer), BURST_MIN_SECONDS);

    pacer->sent_at = now;
    pacer->has_paused = false;
    pacer->in_flight += bytes;
    pacer->round.most_in_flight = MAX(pacer->round.most_in_flight, pacer->in_flight);
    if (has_limit(pacer))
        pacer->paced_until =
            MAX(pacer->paced_until, now - burst) + (double)bytes / pacer_allowed_rate(pacer, now);
}

/* Judging a round. */

/* What a round has shown. */
struct verdict {
    double now;
    double base, queue; /* a piece takes `base` seconds there and back, and lately `queue` more */
    double delivered;   /* bytes a second; INFINITY if the round was too short to tell */
    bool is_severe;
};

/* If all of the group's busy paths have a queue at once, it lies where they have not yet parted. */
static bool is_common_queue(const struct pacer *pacer, const struct verdict *verdict)
{
    double least = MIN(LIKE_QUEUE * pacer->round.least_queue,
                       verdict->base - (1 - QUEUE_LONG) * pacer_round_trip(pacer));
    const struct pacer *other;
    bool has_company = false;

    DL_FOREACH (pacer->group->pacers, other) {
        if (other == pacer || other->echoed_at < pacer->round.began)
            continue;
        if (other->last_queue < least)
            return false;
        has_company = true;
    }
    return has_company;
}

/* In bytes. It doubles when the window grows fourfold. */
static double first_step(double window)
{
    size_t step = SEGMENT / 2;

    while ((double)(step * step) < STEP_SCALE * window)
        step += step / 8;
    return (double)step;
}

/* `rate` is what was allowed, and may be INFINITY. */
static void cut(struct limit *limit, double rate, double least, const struct pacer *pacer,
                const struct verdict *verdict)
{
    double round_trip = pacer_round_trip(pacer);
    double found = isinf(verdict->delivered) ? rate * round_trip / (verdict->base + verdict->queue)
                                             : MIN(rate, verdict->delivered);

    if (isinf(found))
        return;
    if (!limit->cuts++)
        limit->rate_before_cuts = MIN(rate, 2 * found);
    limit->rate = MAX(MAX(CUT_MARGIN * found, least), rate_of(pacer, WINDOW_MIN));
    limit->found_rate = limit->rate;
    limit->step = rate_of(pacer, first_step(limit->rate * round_trip));
}

/* One round with a modest queue may have been an accident of busy hosts, and its figures too. Only
 * a queue that outlasts a pause gets a deep cut, or one to the share of a single path. */
static void choose_cut(struct limit *limit, const struct pacer *pacer, struct verdict verdict)
{
    const struct pacer_group *group = pacer->group;
    bool is_own = limit == &pacer->limit, is_doubtful = !limit->cuts && !verdict.is_severe;
    double rate = is_own ? whole_rate(pacer) : limit->rate ? limit->rate : INFINITY;
    double least = CUT_MOST * limit->rate;

    if (!is_own || !limit->cuts)
        verdict.delivered *= (group->bytes - pacer->round.group_bytes_before) / pacer->round.bytes;
    if (is_doubtful && has_limit(pacer))
        least = CUT_MOST_IN_DOUBT * (isinf(rate) ? whole_rate(pacer) : rate);
    cut(limit, rate, MIN(least, rate), pacer, &verdict);
}

static void stop_giving_way(struct limit *limit)
{
    limit->rate = limit->step = limit->rate_before_cuts;
    limit->cuts = 0;
}

static void contend(struct pacer *pacer, double now)
{
    pacer->contending_until = CONTENTION_SECONDS * (double)((long)(now / CONTENTION_SECONDS) + 1);
    pacer->calm_rounds = 0;
}

static void pause_until(struct pacer *pacer, double time)
{
    pacer->paced_until = MAX(pacer->paced_until, time);
    pacer->has_paused = true;
}

static void slow_down(struct pacer *pacer, struct verdict verdict)
{
    struct pacer_group *group = pacer->group;
    const double round_trip = pacer_round_trip(pacer);
    bool is_common = is_common_queue(pacer, &verdict);
    struct limit *limit = is_common ? &group->limit : &pacer->limit;
    bool is_in_vain = limit->cuts >= CUTS_IN_VAIN && !pacer_is_contending(pacer);
    double pause =
        MIN(MIN(pacer->last_queue, 2 * verdict.queue + verdict.base - round_trip), round_trip / 2);
    struct pacer *other;

    if (is_in_vain)
        stop_giving_way(limit);
    else
        choose_cut(limit, pacer, verdict);
    DL_FOREACH (group->pacers, other) {
        if (other != pacer && (!is_common || !other->in_flight))
            continue;
        if (is_in_vain)
            contend(other, verdict.now);
        else
            pause_until(other, other->sent_at + pause);
        begin_round(other, verdict.now, true);
    }
}

/* Raise whichever limit held the pacer back: the group's no more often than one pacer would. */
static void speed_up(struct pacer *pacer, double now, bool is_queued)
{
    bool is_own = own_rate(pacer) <= share_of_group(pacer, now);
    struct limit *limit = is_own ? &pacer->limit : &pacer->group->limit;

    if (!limit->rate || now < limit->grown_at + 0.9 * pacer_round_trip(pacer))
        return;
    limit->rate += MIN(limit->step, limit->rate * (is_queued ? STEP_MAX_WHEN_QUEUED : STEP_MAX));
    if (is_own)
        limit->rate = MIN(limit->rate, rate_of(pacer, WINDOW_MAX));
    limit->step = MIN(limit->step * STEP_GROWTH, limit->rate);
    limit->grown_at = now;
}

/* The link may have been idle in the first half, and the second may have waited for a lost packet.
 */
static double measure_delivery(const struct round *round, double delay)
{
    double whole = round->last_arrival - round->first_arrival;
    double half = round->last_arrival - round->arrival_at_half;

    if (round->pieces < ROUND_PIECES_MIN || whole <= 0 || whole > 3 * delay)
        return INFINITY;
    return MAX(round->bytes / whole, half > 0 ? (round->bytes - round->bytes_at_half) / half : 0);
}

static struct verdict sum_up_round(const struct pacer *pacer, double now)
{
    const struct round *round = &pacer->round;
    double round_trip = pacer_round_trip(pacer);
    /* The time that the link takes over the piece itself is no queue. */
    double own_time =
        MIN(round->bytes / round->pieces / whole_rate(pacer), OWN_TIME_MAX * round_trip);
    /* TCP's figure is an average that lags, so it is given the benefit of the doubt. */
    double queue =
        MIN(round->least_queue - own_time, TCP_LAG * round->tcp_queue_by_bytes / round->bytes);

    return (struct verdict){
        .now = now,
        .base = round_trip + own_time,
        .queue = queue,
        .delivered = measure_delivery(round, round_trip + MAX(queue, 0)),
        .is_severe = queue > QUEUE_SEVERE * round_trip,
    };
}

static void judge_round(struct pacer *pacer, struct verdict verdict)
{
    const double now = verdict.now, round_trip = pacer_round_trip(pacer);
    double calm = MAX(QUEUE_LONG * round_trip, QUEUE_LONG_MIN_SECONDS);
    double too_long = pacer_is_contending(pacer) ? QUEUE_LONG_IN_CONTENTION * round_trip : calm;
    /* A sender with little to say learns nothing of its share. */
    bool has_tried =
        pacer->round.was_held
        || rate_of(pacer, (double)pacer->round.most_in_flight) > pacer_allowed_rate(pacer, now) / 3;
    /* The queue of a burst that is over goes by itself. */
    bool has_finished = now > pacer->sent_at + round_trip / 2;

    pacer->calm_rounds = verdict.queue < calm ? pacer->calm_rounds + 1 : 0;
    if (verdict.queue > too_long && has_tried && (verdict.is_severe || !has_finished)) {
        slow_down(pacer, verdict);
        return;
    }
    if (verdict.queue < too_long / 2)
        pacer->limit.cuts = pacer->group->limit.cuts = 0;
    /* A busy host may leave most of the allowance unused, though it waits for some of it. */
    double possible =
        pacer_allowed_rate(pacer, now) * round_trip / (round_trip + MAX(verdict.queue, 0));
    if (pacer->round.was_held && verdict.queue <= too_long
        && verdict.delivered > USE_MIN * possible)
        speed_up(pacer, now, verdict.queue > too_long / 3 && !pacer_is_contending(pacer));
    begin_round(pacer, now, false);
}

static void skip_round(struct pacer *pacer, double now)
{
    bool was_held = pacer->round.was_held && !pacer->round.follows_cut;

    begin_round(pacer, now, false);
    pacer->round.was_held = was_held;
}

void pacer_delivered(struct pacer *pacer, double now, struct pacer_echo echo)
{
    struct round *round = &pacer->round;
    double queue = note_least(&pacer->delay, now, echo.arrived_at - echo.sent_at);
    double echo_queue = note_least(&pacer->echo_delay, now, now - echo.arrived_at);

    note_least(&pacer->round_trip, now, MAX(now - echo.sent_at, 1e-6));
    if (!echo.bytes)
        return;
    /* No queue grows faster than time passes, so an echo that seems to say so was lost once. A busy
     * peer answers in batches, of which the last looks prompt. */
    double since = now - pacer->echoed_at;
    pacer->echo_queue = MAX(MIN(echo_queue, pacer->echo_queue + since),
                            pacer->echo_queue - ECHO_QUEUE_FALL * since);
    pacer->echo_queue = MIN(pacer->echo_queue, pacer_round_trip(pacer));
    pacer->last_queue = queue;
    pacer->echoed_at = now;
    pacer->in_flight -= MIN(echo.bytes, pacer->in_flight);
    pacer->group->bytes += (double)echo.bytes;
    if (pacer->opening_window < 2.0 * (double)round->most_in_flight)
        pacer->opening_window = MIN(pacer->opening_window + (double)echo.bytes, WINDOW_MAX);
    if (now > pacer->contending_until || pacer->calm_rounds > CALM_ROUNDS_MAX)
        pacer->contending_until = 0;
    round->pieces++;
    round->bytes += (double)echo.bytes;
    round->tcp_queue_by_bytes += echo.tcp_queue * (double)echo.bytes;
    round->last_arrival = MAX(round->last_arrival, echo.arrived_at);
    bool is_over = echo.sent_at >= round->began || !pacer->in_flight;
    if (is_over || 2 * round->bytes > (double)round->first_in_flight) {
        round->least_queue = MIN(round->least_queue, queue);
    } else {
        round->bytes_at_half = round->bytes;
        round->arrival_at_half = round->last_arrival;
    }
    /* The round after a cut tells of what was sent before it, and a burst's first piece of nothing.
     */
    if (is_over && (round->follows_cut || !round->first_in_flight))
        skip_round(pacer, now);
    else if (is_over)
        judge_round(pacer, sum_up_round(pacer, now));
}

void pacer_forget(struct pacer *pacer)
{
    pacer->in_flight = 0;
    /* The peer may be another process now, with another clock. */
    pacer->delay = pacer->echo_delay = NO_LEAST;
    pacer->round.last_arrival = 0;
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
