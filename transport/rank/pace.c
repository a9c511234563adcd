#include "transport/rank/pace.h"

#include "transport/rank/context.h"
#include "transport/rank/gateway.h"
#include "transport/rank/worker.h"

#include <sched.h>
#include <time.h>

/* Times are in nanoseconds. */
enum {
    /* The length of stage 1, which is left out while other threads are waiting for the core. */
    SPARING_TIME = 100000,
    YIELD_OF_CROWDING = 5000, /* a yield that takes this long has let another thread run */
    LOOK_INTERVAL = 30000,    /* between looks at the socket in stage 1, and when polled */
    /* When stage 3 begins. A nap lasts some 50 us longer than asked, which would show in the time
     * of a long message within the site. */
    NAP_AFTER_ROUTED = 200000,
    NAP_AFTER_VENDOR = 3000000,
    NAP_DIVISOR = 32,
    NAP_MAX = 1000000,

    /* Turns that are shorter than this are not worth a reading of the clock each. */
    QUICK_TURN = 400,
    UNTIMED_TURNS = 31,
    /* MPICH attends to workers other than the one it waits on in every 256th turn. */
    TURNS_FOR_ALL_WORKERS = 300,

    /* The time between two turns tells what else the thread is doing. */
    GAP_OF_PROGRAM = 50000, /* it has left MPI and come back */
    GAP_OF_WAKING = 1200,   /* it has woken a thread that wants the worker */
    WAKING_TIME = 100000,   /* which then needs this long to come and get it */
    GAP_OF_COMPUTING = 100, /* between polls; these two are on top of the usual gap */
    /* MPICH has moved messages through its own shared memory if so many of the last 16 gaps were
     * twice the usual length. */
    LONG_GAPS_OF_TRAFFIC = 3,
    TURNS_AFTER_NAP = 4,
};

_Thread_local struct pace_notes pace_notes;

static _Thread_local struct {
    int64_t left_at; /* when the last timed turn ended */
    int64_t looked_at, idle_since, sparing_until;
    int64_t nap_after;
    int64_t gap, usual_gap; /* the usual one is the shortest that has been seen */
    uint16_t long_gaps;     /* a bit for each recent turn */
    unsigned turns;         /* since the last timed one */
    unsigned untimed_turns; /* allowed before the next */
    unsigned wakeful_turns; /* to take before the next nap */
    long tick;
    bool crowded;
} pace __attribute__((tls_model("initial-exec")));

static int64_t read_clock(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Far cheaper than the clock, and ends a run of untimed turns that have stopped being quick. */
static long read_tick(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_nsec;
}

static bool gaps_show_traffic(void)
{
    pace.long_gaps = (uint16_t)(pace.long_gaps << 1 | (pace.gap > 2 * pace.usual_gap));
    if (__builtin_popcount(pace.long_gaps) < LONG_GAPS_OF_TRAFFIC)
        return false;
    pace.long_gaps = 0;
    return true;
}

/* Draw conclusions from the gap before this turn, when nothing else is known to have happened. */
static void read_gap(int64_t now)
{
    if (mpi_context.has_own_shared_memory && gaps_show_traffic()) {
        pace_note(PACE_VENDOR);
    } else if (pace.gap > 2 * pace.usual_gap + GAP_OF_WAKING) {
        /* MPICH's lock is not fair: it changes hands only if it is often free. */
        pace.sparing_until = now + WAKING_TIME;
    }
}

static void take_events(int64_t now)
{
    if (pace_notes.events & PACE_ROUTED) {
        pace.sparing_until = pace.looked_at = 0;
        pace.nap_after = NAP_AFTER_ROUTED;
    } else if (pace_notes.events & PACE_VENDOR) {
        pace.sparing_until = pace.crowded ? 0 : now + SPARING_TIME;
        pace.nap_after = NAP_AFTER_VENDOR;
    }
    if (pace_notes.events)
        pace.idle_since = now;
    pace_notes.events = 0;
}

static void take_stock(int64_t now)
{
    pace.gap = (now - pace.left_at) / pace.turns;
    if (pace.usual_gap == 0 || pace.gap < pace.usual_gap)
        pace.usual_gap = pace.gap;
    if (pace.gap > GAP_OF_PROGRAM)
        pace_note(PACE_CALL);
    if (!pace_notes.events && pace.turns == 1)
        read_gap(now);
    take_events(now);
}

bool pace_enter(void)
{
    if (pace.turns++ < pace.untimed_turns && !(pace_notes.events & PACE_ROUTED)
        && read_tick() == pace.tick)
        return false;

    int64_t now = read_clock();
    take_stock(now);
    pace.turns = 0;

    bool sparing = pace_notes.polling || now < pace.sparing_until;
    pace.untimed_turns = sparing && pace.gap < QUICK_TURN ? UNTIMED_TURNS : 0;
    if (sparing && now - pace.looked_at < LOOK_INTERVAL)
        return false;
    pace.looked_at = now;
    return true;
}

static void yield(int64_t now)
{
    sched_yield();
    pace.crowded = read_clock() - now > YIELD_OF_CROWDING;
}

static void nap(int64_t waited)
{
    gateway_wait(-1, waited / NAP_DIVISOR < NAP_MAX ? waited / NAP_DIVISOR : NAP_MAX);
    if (worker_count > 1)
        pace.untimed_turns = TURNS_FOR_ALL_WORKERS;
    if (mpi_context.has_own_shared_memory)
        pace.wakeful_turns = TURNS_AFTER_NAP;
}

static void let_go(int64_t now)
{
    int64_t waited = now - pace.idle_since;

    if (pace_notes.polling) {
        if (pace.gap < 2 * pace.usual_gap + GAP_OF_COMPUTING)
            yield(now);
    } else if (now < pace.sparing_until || pace.wakeful_turns > 0) {
        pace.wakeful_turns -= pace.wakeful_turns > 0;
    } else if (waited < pace.nap_after || waited < NAP_AFTER_ROUTED) {
        yield(now);
    } else {
        nap(waited);
    }
}

void pace_leave(bool idle)
{
    if (pace.turns > 0)
        return;
    if (idle)
        let_go(pace.looked_at);
    pace.tick = read_tick();
    pace.left_at = read_clock();
}
