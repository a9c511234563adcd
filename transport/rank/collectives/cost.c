#include "transport/rank/collectives/cost.h"

#include <sys/param.h>

/* In whole nanoseconds, so that no processor's rounding can tip a choice. */
struct link_model {
    int64_t latency;
    int64_t per_message; /* the time for which a message occupies its sender */
    int64_t per_kib;
};

enum { WAN_PER_MESSAGE = 10000, WAN_PER_KIB = 2000, RELAY_HOP = 80000 };
/* Slower links all call for the same shapes, and this bound keeps the sums from overflowing. */
enum { WAN_PER_KIB_MAX = 1000000 };
enum { SLICES_PER_SITE = 8, SLICE_MIN = 32 << 10 };

static const struct link_model LAN = {10000, 2000, 500};
static const struct link_model TYPICAL_WAN = {10000000, WAN_PER_MESSAGE, WAN_PER_KIB};
static const int64_t NEVER = INT64_MAX;

struct work {
    struct link_model link;
    int64_t members, bytes;
    int64_t levels;   /* of a binary tree over the members */
    int64_t segments; /* at least one */
};

static int64_t divide_up(int64_t dividend, int64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

static struct work describe(struct link_model link, int members, size_t bytes)
{
    struct work work = {link, members, (int64_t)bytes, 0, 1};

    while (INT64_C(1) << work.levels < members)
        work.levels++;
    if (bytes)
        work.segments = divide_up(work.bytes, COST_SEGMENT_BYTES);
    return work;
}

static int64_t sending(const struct work *work, int64_t messages, int64_t bytes)
{
    return messages * work->link.per_message + bytes / 1024 * work->link.per_kib;
}

/* The longest path has `hops`, and waits for `copies` segments to be sent one after another. */
static int64_t pipelined(const struct work *work, int64_t hops, int64_t copies)
{
    return hops * work->link.latency
           + sending(work, copies, copies * (work->bytes / work->segments));
}

/* When the last block of a level is short, each of its members serves several partners. */
static int64_t doubling_sends(int64_t members)
{
    int64_t sends = 0;

    for (int64_t block = 1; block < members; block *= 2) {
        int64_t rest = members % (2 * block) - block;
        sends += rest > 0 ? divide_up(block, rest) : 1;
    }
    return sends;
}

static int64_t rooted_cost(const struct work *work, enum shape shape)
{
    int64_t others = work->members - 1;

    switch (shape) {
    case SHAPE_DIRECT:
        return pipelined(work, 1, others * work->segments);
    case SHAPE_TREE:
        return pipelined(work, work->levels, work->levels * work->segments);
    case SHAPE_RING:
        return pipelined(work, others, others + work->segments - 1);
    default:
        return NEVER;
    }
}

size_t cost_slice_bytes(int sites, size_t bytes)
{
    return MIN(MAX(bytes / SLICES_PER_SITE / (size_t)(sites - 1), SLICE_MIN), COST_SEGMENT_BYTES);
}

/* Sliced, the root sends each byte once, and then the last slice has yet to be passed on. */
static int64_t broadcast_cost(const struct work *work, enum shape shape)
{
    if (shape != SHAPE_SLICED)
        return rooted_cost(work, shape);
    int64_t slice = (int64_t)cost_slice_bytes((int)work->members, (size_t)work->bytes);
    int64_t copies = work->members - 2;
    return 2 * work->link.latency
           + sending(work, divide_up(work->bytes, slice) + copies,
                     work->bytes + copies * MIN(slice, work->bytes));
}

static int64_t prefix_cost(const struct work *work, enum shape shape)
{
    if (shape == SHAPE_DOUBLING)
        return pipelined(work, work->levels, doubling_sends(work->members) * work->segments);
    return shape == SHAPE_DIRECT ? rooted_cost(work, shape) : NEVER;
}

static int64_t allreduce_cost(const struct work *work, enum shape shape)
{
    int64_t owned = divide_up(work->segments, work->members), others = work->members - 1;

    if (shape == SHAPE_SLICED)
        return pipelined(work, 2, owned * others + MAX(work->segments - owned, others));
    return prefix_cost(work, shape);
}

static int64_t allgather_cost(const struct work *work, enum shape shape)
{
    int64_t others = work->members - 1, sends = doubling_sends(work->members);
    int64_t hops = work->levels * work->link.latency;

    switch (shape) {
    case SHAPE_DIRECT:
        return work->link.latency + sending(work, others, others * work->bytes);
    case SHAPE_DOUBLING:
        return hops + sending(work, sends, others * work->bytes * sends / work->levels);
    case SHAPE_DISSEMINATION:
        return hops + sending(work, work->levels, others * work->bytes);
    default:
        return NEVER;
    }
}

/* Of two equal shapes the earlier wins. */
static enum shape cheapest(enum task task, const struct work *work, bool allow_ring)
{
    static int64_t (*const cost_of[])(const struct work *, enum shape) = {
        [TASK_SPREAD] = rooted_cost,       [TASK_REDUCE] = rooted_cost,
        [TASK_ALLREDUCE] = allreduce_cost, [TASK_ALLGATHER] = allgather_cost,
        [TASK_PREFIX] = prefix_cost,       [TASK_BROADCAST] = broadcast_cost,
    };
    enum shape best = SHAPE_DIRECT;

    if (work->members <= 2)
        return best;
    for (enum shape shape = best + 1; shape <= SHAPE_SLICED; shape++) {
        if ((allow_ring || shape != SHAPE_RING)
            && cost_of[task](work, shape) < cost_of[task](work, best))
            best = shape;
    }
    return best;
}

enum shape cost_among_sites(enum task task, int sites, size_t bytes, struct wan wan)
{
    int64_t per_kib = wan.rate ? MIN(1000000000 / wan.rate, WAN_PER_KIB_MAX) : WAN_PER_KIB;
    struct link_model measured = {INT64_C(500) * wan.round_trip_us, WAN_PER_MESSAGE, per_kib};
    struct work work = describe(measured, sites, bytes);
    struct work typical = describe(TYPICAL_WAN, sites, bytes);

    if (task == TASK_REDUCE && cheapest(task, &typical, true) == SHAPE_RING)
        return SHAPE_RING;
    return cheapest(task, &work, task != TASK_REDUCE);
}

enum shape cost_within_site(enum task task, int ranks, size_t bytes)
{
    struct work work = describe(LAN, ranks, bytes);

    return cheapest(task, &work, true);
}

bool cost_favours_relay(int64_t messages_saved)
{
    return messages_saved * WAN_PER_MESSAGE > RELAY_HOP;
}
