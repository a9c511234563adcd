#include "common/io/trunk.h"

#include "common/io/socket_channel.h"
#include "common/io/tcp.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <endian.h>
#include <math.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <utlist.h>

/* A probe follows each piece, and comes back as an echo on the same lane. Its number is the size of
 * the piece, and its body a time in microseconds, to which the echo adds that of its arrival. The
 * number of a wish is a count of lanes. After a farewell its sender puts only echoes on that lane,
 * and the peer ends it. */
enum { PROBE = TRUNK_TYPES, ECHO, WISH, LOSSY, FILLER, FAREWELL };

enum {
    PROCESS_LANES_MAX = 512,
    EXPRESS_LANES = 2,
    EXPRESS_FRAME_MAX = 8 << 10,
    EXPRESS_BYTES_PER_TRIP = 12 << 10, /* fits a new connection's window */
    COPY_MAX = 1400,
    PIECE_OVERHEAD = 128,
    UNPACED_PIECE_MIN = 16 << 10,
    UNPACED_PIECE = 512 << 10,
    PROOF_SIZE = 20000, /* more than two jumbo frames */
    /* Seconds, to which some round trips are added. */
    SILENT_TICKS_MAX = 3,
    STUCK_TICKS_MAX = 5,
    LOSSY_TICKS = 300,
};

/* TCP forgets its window after an idle 200 ms, and the next large message would start slowly. */
static const double KEEP_WARM_SECONDS = 0.1;
/* How soon a full lane is looked at again if no echo comes from it. */
static const double RETRY_SECONDS = 0.004;
/* More loss than this means a full queue too short to show as delay. More lanes would do harm. */
static const double LOSS_OF_CONGESTION = 0.03;

struct lane {
    struct trunk *trunk;
    struct channel *channel;
    struct tcp_state tcp, tcp_at_tick;
    double full_until, piece_sent_at;
    struct frame frame; /* being read, if `in_frame` */
    void *state;
    bool in_frame;
    uint64_t received_at_tick;
    unsigned unanswered, stuck_ticks, idle_ticks;
    bool is_retired;
    bool is_exhausted; /* its input has ended, and the owner has been offered all of it */
    struct lane *next;
};

struct trunk {
    const struct trunk_handlers *handlers;
    void *context;
    struct lane *lanes[2 * TRUNK_LANES_MAX]; /* oldest first; both ends may have dialled */
    size_t count, wanted;
    struct lane *retired; /* no longer among `lanes`, but still read until they end */
    struct pacer *pacer;
    struct rate_cap no_cap, *cap;
    struct task *waker, *warmer, *breaker;
    char *failure;

    struct lane *filling; /* between trunk_begin_piece() and trunk_end_piece() */
    size_t length_before;
    double capped_until, refused_at, widened_at, express_since;
    size_t express_bytes;
    uint64_t delivered;
    unsigned silent_ticks, lossy_ticks;
    bool peer_answers, is_unproven, is_waiting, lacks_lane, is_congested, has_ended, peer_has_ended;
};

static void put_bare_frame(struct lane *lane, uint32_t type, size_t number)
{
    if (!lane->trunk->has_ended)
        frame_put(lane->channel->output, (struct frame){type, (uint32_t)number, 0}, nullptr);
}

static uint64_t encode_time(double seconds)
{
    return htobe64((uint64_t)(seconds * 1e6));
}

static double decode_time(uint64_t field)
{
    return (double)be64toh(field) / 1e6;
}

static void put_probe(struct lane *lane, double now, size_t bytes)
{
    uint64_t time = encode_time(now);

    if (lane->trunk->has_ended)
        return;
    frame_put(lane->channel->output, (struct frame){PROBE, (uint32_t)bytes, sizeof time}, &time);
    lane->unanswered++;
}

static void ask_tcp(struct lane *lane)
{
    lane->tcp = tcp_ask(socket_channel_fd(lane->channel));
}

double trunk_round_trip(const struct trunk *trunk)
{
    double by_tcp = trunk->count ? trunk->lanes[0]->tcp.least_round_trip : 0;
    double by_echo = pacer_round_trip(trunk->pacer);

    return by_tcp && by_echo ? MIN(by_tcp, by_echo) : MAX(by_tcp, by_echo);
}

static void retire_lane(struct lane *lane)
{
    struct trunk *trunk = lane->trunk;
    size_t kept = 0;

    for (size_t i = 0; i < trunk->count; i++)
        if (trunk->lanes[i] != lane)
            trunk->lanes[kept++] = trunk->lanes[i];
    trunk->count = kept;
    trunk->wanted = MIN(trunk->wanted, MAX(kept, TRUNK_LANES_FIRST));
    lane->is_retired = true;
    LL_PREPEND(trunk->retired, lane);
}

/* Breaking. */

void trunk_drop_lanes(struct trunk *trunk)
{
    while (trunk->count)
        retire_lane(trunk->lanes[0]);
    while (trunk->retired) {
        struct lane *lane = trunk->retired;
        trunk->retired = lane->next;
        channel_destroy(lane->channel);
        free(lane);
    }
    pacer_forget(trunk->pacer);
    task_cancel(trunk->warmer);
    task_cancel(trunk->breaker);
    free(trunk->failure);
    trunk->failure = nullptr;
    trunk->wanted = 1;
    trunk->silent_ticks = trunk->lossy_ticks = 0;
    trunk->peer_answers = trunk->peer_has_ended = false;
}

static void break_now(void *context)
{
    struct trunk *trunk = context;
    char *why = trunk->failure;

    for (size_t i = 0; i < trunk->count; i++)
        trunk->is_unproven |= trunk->lanes[i]->stuck_ticks >= 2;
    trunk->failure = nullptr;
    trunk_drop_lanes(trunk);
    trunk->handlers->broke(trunk->context, why);
    free(why);
}

void trunk_break(struct trunk *trunk, const char *why)
{
    if (!trunk->failure)
        trunk->failure = xstrdup(why);
    task_soon(trunk->breaker);
}

/* Widening. */

static void tell_of_change(const struct trunk *trunk)
{
    if (trunk->handlers->changed)
        trunk->handlers->changed(trunk->context);
}

static void want_lanes(struct trunk *trunk, size_t count, bool tell_peer)
{
    if (MIN(count, TRUNK_LANES_MAX) <= trunk->wanted)
        return;
    trunk->wanted = MIN(count, TRUNK_LANES_MAX);
    if (tell_peer)
        put_bare_frame(trunk->lanes[0], WISH, trunk->wanted);
    tell_of_change(trunk);
}

static size_t first_bulk_lane(const struct trunk *trunk)
{
    return trunk->count > EXPRESS_LANES ? EXPRESS_LANES : 0;
}

/* The pacer allows more than the lanes take. */
static void consider_widening(struct trunk *trunk, double now)
{
    if (trunk->wanted < TRUNK_LANES_FIRST) {
        want_lanes(trunk, TRUNK_LANES_FIRST, true);
        return;
    }
    if (trunk->count < trunk->wanted || trunk->is_congested || pacer_is_contending(trunk->pacer)
        || now < trunk->widened_at + 2 * trunk_round_trip(trunk))
        return;
    size_t opening = 0, lossy = 0;
    for (size_t i = EXPRESS_LANES; i < trunk->count; i++) {
        if (trunk->lanes[i]->tcp.is_opening)
            opening++;
        if (trunk->lanes[i]->tcp.repeated_segments)
            lossy++;
    }
    /* Without loss, a few lanes hold as much as any sender has on its way. */
    if (opening <= trunk->count / 4
        && (lossy >= trunk->count / 4 || trunk->count == TRUNK_LANES_FIRST))
        want_lanes(trunk, 2 * trunk->wanted - EXPRESS_LANES, true);
}

/* Sending. */

static bool is_paced(const struct trunk *trunk)
{
    /* Only a stream inside another connection can lead to a peer that never answers. */
    bool will_answer = trunk->peer_answers || (trunk->count && trunk->lanes[0]->tcp.window);

    return will_answer && !trunk->peer_has_ended && !pacer_is_needless(trunk_round_trip(trunk));
}

static bool is_drained(const struct lane *lane)
{
    if (evbuffer_get_length(lane->channel->output))
        channel_flush(lane->channel);
    return evbuffer_get_length(lane->channel->output) == 0;
}

/* How much of `size` the lane would send at once. A piece is cut to fill the window exactly, since
 * TCP opens only a window that is used up. */
static size_t fit_to_room(struct lane *lane, double now, size_t size)
{
    if (now < lane->full_until || !is_drained(lane))
        return 0;
    ask_tcp(lane);
    if (!lane->tcp.window)
        return size;
    /* TLS adds 22 bytes to each record. */
    size_t overhead = PIECE_OVERHEAD + lane->tcp.room / 512;
    if (lane->tcp.room >= MIN(size, lane->tcp.window / 4) + overhead)
        return MIN(size, lane->tcp.room - overhead);
    lane->full_until = now + RETRY_SECONDS;
    return 0;
}

/* Without a pacer, a lane that has sent all it was given gets about a round trip's worth more. */
static size_t fit_to_window(struct lane *lane, size_t size)
{
    if (!is_drained(lane))
        return 0;
    if (lane->tcp.window < size) {
        ask_tcp(lane);
        size = lane->tcp.window ? MIN(size, MAX(lane->tcp.window, UNPACED_PIECE_MIN)) : size;
        tcp_limit_backlog(socket_channel_fd(lane->channel), (int)size / 2);
    }
    return size;
}

/* Later lanes get only what earlier ones cannot take, so moderate traffic keeps to the few whose
 * windows it has already opened. */
static struct lane *choose_lane(struct trunk *trunk, double now, size_t *size)
{
    size_t first = first_bulk_lane(trunk);
    size_t end = pacer_is_contending(trunk->pacer) ? first + PACER_CONTENDERS : trunk->count;

    for (size_t i = first; i < MIN(end, trunk->count); i++) {
        struct lane *lane = trunk->lanes[i];
        size_t fitted =
            is_paced(trunk) ? fit_to_room(lane, now, *size) : fit_to_window(lane, *size);
        if (fitted) {
            *size = fitted;
            return lane;
        }
    }
    return nullptr;
}

static struct evbuffer *refuse(struct trunk *trunk, double now, double wait)
{
    trunk->is_waiting = true;
    trunk->refused_at = now;
    if (wait > 0)
        task_after(trunk->waker, wait);
    return nullptr;
}

struct evbuffer *trunk_begin_piece(struct trunk *trunk, size_t *size)
{
    double now = time_monotonic(), wait = 0;

    if (!trunk->count || trunk->is_unproven)
        return refuse(trunk, now, 0);
    if (now < trunk->capped_until)
        return refuse(trunk, now, trunk->capped_until - now);
    *size = is_paced(trunk) ? pacer_allowance(trunk->pacer, now, &wait) : UNPACED_PIECE;
    if (!*size) {
        want_lanes(trunk, EXPRESS_LANES + 1, true);
        return refuse(trunk, now, wait);
    }
    *size = rate_cap_fit(trunk->cap, *size);
    trunk->filling = choose_lane(trunk, now, size);
    trunk->lacks_lane = !trunk->filling;
    if (trunk->lacks_lane) {
        if (is_paced(trunk))
            consider_widening(trunk, now);
        else
            want_lanes(trunk, TRUNK_LANES_FIRST, true);
        return refuse(trunk, now, is_paced(trunk) ? RETRY_SECONDS : 0);
    }
    if (pacer_has_paused(trunk->pacer) && is_paced(trunk)) {
        put_probe(trunk->lanes[0], now, 0);
        channel_flush(trunk->lanes[0]->channel);
    }
    trunk->length_before = evbuffer_get_length(trunk->filling->channel->output);
    return trunk->filling->channel->output;
}

void trunk_end_piece(struct trunk *trunk)
{
    struct lane *lane = trunk->filling;
    size_t bytes = evbuffer_get_length(lane->channel->output) - trunk->length_before;
    double now = time_monotonic();

    trunk->capped_until = rate_cap_book(trunk->cap, now, bytes);
    lane->piece_sent_at = now;
    lane->idle_ticks = 0;
    if (is_paced(trunk)) {
        put_probe(lane, now, bytes);
        pacer_sent(trunk->pacer, now, bytes);
    }
    channel_flush(lane->channel);
    if (!task_is_pending(trunk->warmer))
        task_after(trunk->warmer, KEEP_WARM_SECONDS);
}

static void wake(void *context)
{
    struct trunk *trunk = context;

    trunk->is_waiting = false;
    trunk->handlers->room(trunk->context);
}

static void wake_soon(struct trunk *trunk)
{
    if (trunk->is_waiting)
        task_soon(trunk->waker);
}

struct evbuffer *trunk_express(struct trunk *trunk)
{
    return trunk->lanes[0]->channel->output;
}

bool trunk_admits_express(struct trunk *trunk, size_t size)
{
    double now = time_monotonic();

    if (size > EXPRESS_FRAME_MAX || !trunk->count || !channel_has_room(trunk->lanes[0]->channel))
        return false;
    if (now - trunk->express_since > trunk_round_trip(trunk)) {
        trunk->express_since = now;
        trunk->express_bytes = 0;
    }
    double allowance = EXPRESS_BYTES_PER_TRIP;
    if (trunk->cap->bytes_per_second)
        allowance = MIN(allowance, trunk->cap->bytes_per_second * trunk_round_trip(trunk) / 4);
    if ((double)(trunk->express_bytes + size) > allowance)
        return false;
    trunk->express_bytes += size;
    rate_cap_book(trunk->cap, now, size);
    return true;
}

struct evbuffer *trunk_express_copy(struct trunk *trunk, size_t size)
{
    if (!trunk->lossy_ticks || size > COPY_MAX || trunk->count < EXPRESS_LANES
        || !channel_has_room(trunk->lanes[1]->channel))
        return nullptr;
    return trunk->lanes[1]->channel->output;
}

static void keep_warm(void *context)
{
    struct trunk *trunk = context;
    double now = time_monotonic();

    for (size_t i = first_bulk_lane(trunk); i < trunk->count; i++) {
        struct lane *lane = trunk->lanes[i];
        double idle = now - lane->piece_sent_at;
        if (lane->piece_sent_at && idle > KEEP_WARM_SECONDS / 2 && channel_has_room(lane->channel))
            put_bare_frame(lane, FILLER, 0);
    }
    task_after(trunk->warmer, KEEP_WARM_SECONDS);
}

/* Receiving. */

static void answer_probe(struct lane *lane, uint64_t sent_at)
{
    /* The time for which this process was busy is no queue on the path. */
    double arrived_at = time_monotonic() - socket_channel_input_age(lane->channel);
    uint64_t times[] = {sent_at, encode_time(MAX(arrived_at, 0))};

    /* Output that is this far behind will be found stuck. */
    if (!lane->channel->output_ended && evbuffer_get_length(lane->channel->output) < FRAME_BODY_MAX)
        frame_put(lane->channel->output, (struct frame){ECHO, lane->frame.number, sizeof times},
                  times);
}

static void accept_echo(struct lane *lane, const uint64_t *times)
{
    struct trunk *trunk = lane->trunk;
    struct pacer_echo echo = {lane->frame.number, decode_time(times[0]), decode_time(times[1]),
                              INFINITY};

    if (lane->tcp.window)
        echo.tcp_queue = MAX(lane->tcp.round_trip - trunk_round_trip(trunk), 0);
    pacer_delivered(trunk->pacer, time_monotonic(), echo);
    trunk->delivered += echo.bytes;
    lane->unanswered -= MIN(lane->unanswered, 1);
    lane->stuck_ticks = 0;
    lane->full_until = 0;
    wake_soon(trunk);
    if (trunk->is_unproven) {
        trunk->is_unproven = false;
        tell_of_change(trunk);
    }
}

static void note_loss(struct trunk *trunk, bool tell_peer)
{
    if (tell_peer && trunk->lossy_ticks < LOSSY_TICKS / 2)
        put_bare_frame(trunk->lanes[0], LOSSY, 0);
    if (!tell_peer || trunk->lossy_ticks < LOSSY_TICKS / 2)
        trunk->lossy_ticks = LOSSY_TICKS;
    want_lanes(trunk, EXPRESS_LANES + 1, tell_peer);
}

static void accept_farewell(struct lane *lane)
{
    if (!lane->is_retired && lane->trunk->count == 1) {
        trunk_break(lane->trunk, "the connection was closed");
        return;
    }
    if (!lane->is_retired)
        retire_lane(lane);
    channel_end(lane->channel);
    /* The two ends may number their lanes differently, and together close one too many. */
    tell_of_change(lane->trunk);
}

static bool read_own_frame(struct lane *lane)
{
    struct evbuffer *input = lane->channel->input;
    struct frame frame = lane->frame;
    uint64_t times[2] = {};

    channel_expect(lane->channel, frame.size);
    if (evbuffer_get_length(input) < frame.size)
        return false;
    evbuffer_copyout(input, times, MIN(frame.size, sizeof times));
    evbuffer_drain(input, frame.size);
    lane->trunk->peer_answers = true;
    if (frame.type == PROBE)
        answer_probe(lane, times[0]);
    else if (frame.type == ECHO)
        accept_echo(lane, times);
    else if (frame.type == WISH)
        want_lanes(lane->trunk, frame.number, false);
    else if (frame.type == LOSSY)
        note_loss(lane->trunk, false);
    else if (frame.type == FAREWELL)
        accept_farewell(lane);
    return true;
}

static bool read_frame(struct lane *lane)
{
    const struct trunk *trunk = lane->trunk;

    if (!lane->in_frame) {
        if (!frame_take_header(lane->channel, &lane->frame))
            return false;
        lane->state = nullptr;
        if (lane->frame.type < TRUNK_TYPES)
            lane->idle_ticks = 0;
    }
    bool is_done =
        lane->frame.type >= TRUNK_TYPES
            ? read_own_frame(lane)
            : trunk->handlers->read(trunk->context, lane->channel, lane->frame, &lane->state);
    lane->in_frame = !is_done;
    return is_done;
}

static void lane_readable(void *context)
{
    struct lane *lane = context;
    struct trunk *trunk = lane->trunk;

    while (read_frame(lane))
        continue;
    if (!lane->channel->input_ended)
        return;
    if (lane->is_retired && !lane->in_frame) {
        LL_DELETE(trunk->retired, lane);
        channel_close(lane->channel);
        free(lane);
        if (!trunk->peer_has_ended)
            return;
    } else {
        lane->is_exhausted = true;
        trunk->peer_has_ended |= !lane->is_retired;
        wake_soon(trunk);
    }
    trunk->handlers->lane_ended(trunk->context);
}

static void lane_writable(void *context)
{
    struct lane *lane = context;

    if (lane->trunk->has_ended)
        task_soon(lane->trunk->waker);
    else if (evbuffer_get_length(lane->channel->output) == 0 && lane->trunk->lacks_lane)
        wake_soon(lane->trunk);
}

static void lane_failed(void *context)
{
    struct lane *lane = context;

    trunk_break(lane->trunk, lane->channel->failure);
}

static void reread_lane(struct lane *lane)
{
    if (!lane->in_frame)
        return;
    lane->is_exhausted = false;
    channel_reread(lane->channel);
}

void trunk_reread(struct trunk *trunk)
{
    for (size_t i = 0; i < trunk->count; i++)
        reread_lane(trunk->lanes[i]);
    for (struct lane *lane = trunk->retired; lane; lane = lane->next)
        reread_lane(lane);
}

void trunk_add_lane(struct trunk *trunk, struct channel *channel)
{
    static const struct channel_handlers handlers = {lane_readable, lane_writable, lane_failed};
    static const char proof[PROOF_SIZE];

    if (trunk->count == COUNT_OF(trunk->lanes)) {
        channel_destroy(channel);
        return;
    }
    struct lane *lane = xcalloc(1, sizeof *lane);
    *lane = (struct lane){.trunk = trunk, .channel = channel};
    trunk->lanes[trunk->count++] = lane;
    trunk->widened_at = time_monotonic();
    ask_tcp(lane);
    tcp_stamp_arrivals(socket_channel_fd(channel));
    channel_watch(channel, &handlers, lane);
    if (trunk->is_unproven)
        frame_put(channel->output, (struct frame){FILLER, 0, sizeof proof}, proof);
    put_probe(lane, trunk->widened_at, 0);
    if (trunk->has_ended)
        channel_end(channel);
    wake_soon(trunk);
}

/* Once a second. */

static void review_loss(struct trunk *trunk)
{
    uint32_t segments = 0, repeated = 0;

    for (size_t i = 0; i < trunk->count; i++) {
        const struct lane *lane = trunk->lanes[i];
        segments += lane->tcp.segments - lane->tcp_at_tick.segments;
        repeated += lane->tcp.repeated_segments - lane->tcp_at_tick.repeated_segments;
    }
    trunk->is_congested = repeated > LOSS_OF_CONGESTION * segments;
    trunk->lossy_ticks -= MIN(trunk->lossy_ticks, 1);
    if (repeated && is_paced(trunk))
        note_loss(trunk, true);
}

static void check_progress(struct lane *lane, bool may_be_silent)
{
    bool has_moved = lane->tcp.acknowledged_bytes != lane->tcp_at_tick.acknowledged_bytes;

    if (may_be_silent)
        lane->unanswered = 0;
    lane->stuck_ticks = lane->unanswered && !has_moved ? lane->stuck_ticks + 1 : 0;
    lane->tcp_at_tick = lane->tcp;
    if (lane->stuck_ticks >= STUCK_TICKS_MAX + 10 * trunk_round_trip(lane->trunk))
        trunk_break(lane->trunk, "its data did not move");
}

/* Returns whether anything has come since the last tick. */
static bool probe_lane(struct lane *lane, double now)
{
    bool was_heard = lane->channel->received != lane->received_at_tick;

    lane->received_at_tick = lane->channel->received;
    if (channel_has_room(lane->channel))
        put_probe(lane, now, 0);
    return was_heard;
}

static void retire_idle_lanes(struct trunk *trunk)
{
    for (size_t i = trunk->count; i-- > TRUNK_LANES_FIRST;) {
        struct lane *lane = trunk->lanes[i];
        if (++lane->idle_ticks < TRUNK_IDLE_TICKS)
            continue;
        put_bare_frame(lane, FAREWELL, 0);
        retire_lane(lane);
    }
}

void trunk_tick(struct trunk *trunk, bool may_be_silent)
{
    double now = time_monotonic();
    bool was_heard = false;

    if (!trunk->count)
        return;
    for (size_t i = 0; i < trunk->count; i++)
        ask_tcp(trunk->lanes[i]);
    review_loss(trunk);
    if (!trunk->has_ended)
        retire_idle_lanes(trunk);
    for (size_t i = 0; i < trunk->count; i++) {
        check_progress(trunk->lanes[i], may_be_silent);
        was_heard |= probe_lane(trunk->lanes[i], now);
    }
    for (struct lane *lane = trunk->retired; lane; lane = lane->next) {
        ask_tcp(lane);
        check_progress(lane, may_be_silent);
    }
    trunk->silent_ticks = was_heard || may_be_silent ? 0 : trunk->silent_ticks + 1;
    if (trunk->silent_ticks >= SILENT_TICKS_MAX + (unsigned)(8 * trunk_round_trip(trunk)))
        trunk_break(trunk, "it fell silent");
}

/* Ending. */

void trunk_end(struct trunk *trunk)
{
    trunk->has_ended = true;
    for (size_t i = 0; i < trunk->count; i++)
        channel_end(trunk->lanes[i]->channel);
}

bool trunk_has_ended(const struct trunk *trunk)
{
    for (size_t i = 0; i < trunk->count; i++)
        if (!trunk->lanes[i]->channel->end_sent)
            return false;
    return trunk->has_ended;
}

bool trunk_is_exhausted(const struct trunk *trunk)
{
    for (size_t i = 0; i < trunk->count; i++)
        if (!trunk->lanes[i]->is_exhausted)
            return false;
    for (const struct lane *lane = trunk->retired; lane; lane = lane->next)
        if (!lane->is_exhausted)
            return false;
    return true;
}

size_t trunk_lane_count(const struct trunk *trunk)
{
    return trunk->count;
}

size_t trunk_wanted_lanes(const struct trunk *trunk)
{
    return trunk->wanted;
}

bool trunk_peer_answers(const struct trunk *trunk)
{
    return trunk->peer_answers;
}

bool trunk_is_proven(const struct trunk *trunk)
{
    return !trunk->is_unproven;
}

static double lower_to_cap(const struct trunk *trunk, double rate)
{
    double cap = trunk->cap->bytes_per_second;

    return cap && (!rate || cap < rate) ? cap : rate;
}

double trunk_found_rate(const struct trunk *trunk)
{
    return lower_to_cap(trunk, pacer_found_rate(trunk->pacer));
}

double trunk_limiting_rate(const struct trunk *trunk)
{
    double now = time_monotonic();

    if (now - trunk->refused_at > 1)
        return INFINITY;
    return lower_to_cap(trunk, is_paced(trunk) ? pacer_allowed_rate(trunk->pacer, now) : INFINITY);
}

uint64_t trunk_delivered(const struct trunk *trunk)
{
    return trunk->delivered;
}

size_t trunk_affordable_lanes(size_t trunks)
{
    struct rlimit limit = {};

    getrlimit(RLIMIT_NOFILE, &limit);
    return MIN(MIN(limit.rlim_cur / 4, PROCESS_LANES_MAX) / MAX(trunks, 1), TRUNK_LANES_MAX);
}

void trunk_set_cap(struct trunk *trunk, struct rate_cap *cap)
{
    trunk->cap = cap;
}

struct trunk *trunk_create(struct event_base *loop, struct pacer_group *group,
                           const struct trunk_handlers *handlers, void *context)
{
    struct trunk *trunk = xcalloc(1, sizeof *trunk);

    trunk->handlers = handlers;
    trunk->context = context;
    trunk->wanted = 1;
    trunk->pacer = pacer_create(group);
    trunk->cap = &trunk->no_cap;
    trunk->waker = task_create(loop, wake, trunk);
    trunk->warmer = task_create(loop, keep_warm, trunk);
    trunk->breaker = task_create(loop, break_now, trunk);
    return trunk;
}

void trunk_destroy(struct trunk *trunk)
{
    if (!trunk)
        return;
    trunk_drop_lanes(trunk);
    pacer_destroy(trunk->pacer);
    task_destroy(trunk->waker);
    task_destroy(trunk->warmer);
    task_destroy(trunk->breaker);
    free(trunk);
}
