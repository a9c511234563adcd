#include "transport/rank/ucx/pace.h"

#include "transport/rank/core/gateway_socket.h"
#include "transport/rank/rank_process.h"
#include "transport/rank/ucx/mpi_context.h"
#include "transport/rank/ucx/worker.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Times are in nanoseconds. */
enum {
    /* The length of stage 1, which is left out while other threads are waiting for the core. */
    SPARING_TIME = 100000,
    YIELD_OF_CROWDING = 5000,   /* a yield that takes this long has let another thread run */
    LOOK_INTERVAL = 50000,      /* between looks at the socket in stage 1, and when polled */
    BARE_POLL_INTERVAL = 10000, /* when the program does nothing but poll */
    /* A thread that computes keeps a yielded core for its whole time slice, whereas a sleeper gets
     * it back on waking. So after two such yields in a short time stage 2 is left out for a while,
     * and for twice as long each time that it happens again. */
    YIELD_OF_SLICE = 500000,
    SLICES_APART = 20000000,
    SHUN_MIN = 4000000,
    SHUN_MAX = 250000000,
    /* When stage 3 begins. A nap lasts some 50 us longer than asked, which would show in the time
     * of a long message within the site, unless others want the core anyway. */
    NAP_AFTER_ROUTED = 200000,
    NAP_AFTER_VENDOR = 3000000,
    NAP_DIVISOR = 32,
    NAP_MIN = 1000,
    NAP_MAX = 1000000,
    LIGHT_NAP_MAX = 4000000,

    /* Turns that are shorter than this are not worth a reading of the clock each. */
    QUICK_TURN = 400,
    UNTIMED_TURNS = 31,
    /* MPICH attends to workers other than the one it waits on in every 256th turn. */
    TURNS_FOR_ALL_WORKERS = 300,

    /* The time between two turns tells what else the thread is doing. */
    GAP_OF_PROGRAM = 50000, /* it has left MPI and come back */
    GAP_OF_WAKING = 1200,   /* it has woken a thread that wants the worker */
    WAKING_TIME = 100000,   /* which then needs this long to come and get it */
    GAP_OF_COMPUTING = 100, /* between polls; this and GAP_OF_WAKING add to the usual gap */
    /* This many gaps in a row, each over four times the usual, mean that a long message is passing
     * through MPICH's own shared memory. The first gap after a nap is long in any case. */
    LONG_GAPS_OF_TRAFFIC = 3,
};

thread_local struct pace_notes pace_notes;

static thread_local struct {
    int64_t left_at; /* when the last timed turn ended */
    int64_t looked_at, idle_since, sparing_until;
    int64_t gap, usual_gap;        /* the usual one is the shortest that has been seen */
    unsigned long_gaps;            /* in a row */
    unsigned turns;                /* since the last timed one */
    unsigned untimed_turns;        /* allowed before the next */
    unsigned wakeful_turns;        /* to take before the next nap */
    int64_t shun_until, shun_time; /* of yielding */
    long tick;
    bool crowded, vendor_was_last;
    bool mpi_yields; /* MPI yielded since the last timed turn */
} pace __attribute__((tls_model("initial-exec")));

static int64_t read_clock(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The coarse clock, far cheaper than read_clock(). A change in it ends a run of untimed turns,
 * which can become slow when the program computes between them. */
static long read_tick(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_nsec;
}

static bool gaps_show_traffic(void)
{
    pace.long_gaps = pace.gap > 4 * pace.usual_gap ? pace.long_gaps + 1 : 0;
    return pace.long_gaps >= LONG_GAPS_OF_TRAFFIC;
}

/* Draw conclusions from the gap before this turn, when nothing else is known to have happened. */
static void read_gap(int64_t now)
{
    if (mpi_context.hides_traffic && gaps_show_traffic()) {
        pace_note(PACE_VENDOR);
    } else if (!mpi_context.one_thread && pace.gap > 2 * pace.usual_gap + GAP_OF_WAKING) {
        /* MPICH's lock is not fair: it changes hands only if it is often free. */
        pace.sparing_until = now + WAKING_TIME;
    }
}

static void take_events(int64_t now)
{
    /* Any new call may have sent through MPICH's own shared memory. */
    if (mpi_context.hides_traffic && pace_notes.events & PACE_CALL)
        pace_note(PACE_VENDOR);
    if (pace_notes.events & PACE_ROUTED) {
        pace.sparing_until = pace.looked_at = 0;
        pace.vendor_was_last = false;
    } else if (pace_notes.events & PACE_VENDOR) {
        pace.sparing_until = pace.crowded ? 0 : now + SPARING_TIME;
        pace.vendor_was_last = true;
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

static bool only_polls(void)
{
    return pace_notes.call == PACE_POLLING && pace.gap < 2 * pace.usual_gap + GAP_OF_COMPUTING;
}

bool pace_enter(void)
{
    if (pace.turns++ < pace.untimed_turns && !(pace_notes.events & PACE_ROUTED)
        && (pace_notes.call == PACE_WAITING || read_tick() == pace.tick))
        return false;

    int64_t now = read_clock();
    take_stock(now);
    pace.turns = 0;

    bool sparing = pace_notes.call == PACE_POLLING || now < pace.sparing_until;
    pace.untimed_turns = sparing && pace.gap < QUICK_TURN ? UNTIMED_TURNS : 0;
    if (sparing && now - pace.looked_at < (only_polls() ? BARE_POLL_INTERVAL : LOOK_INTERVAL))
        return false;
    pace.looked_at = now;
    return true;
}

static void note_lost_slice(int64_t now)
{
    if (now - pace.shun_until > SLICES_APART)
        pace.shun_time = 0;
    else
        pace.shun_time = MIN(MAX(2 * pace.shun_time, SHUN_MIN), SHUN_MAX);
    pace.shun_until = now + pace.shun_time;
}

/* MPICH 5 yields between turns, and the time that other threads then run is no part of the gap. */
PROCESS_EXPORT int sched_yield(void)
{
    if (pace.left_at == 0)
        return (int)syscall(SYS_sched_yield);

    int64_t start = read_clock();
    if (start < pace.shun_until && pace_notes.call == PACE_WAITING)
        return 0;
    syscall(SYS_sched_yield);
    int64_t away = read_clock() - start;
    pace.left_at += away;
    pace.mpi_yields = true;
    pace.crowded = away > YIELD_OF_CROWDING;
    if (away > YIELD_OF_SLICE)
        note_lost_slice(start + away);
    return 0;
}

static void yield(void)
{
    if (!pace.mpi_yields)
        sched_yield();
}

/* Whether the traffic that the thread waits for would end a nap, on either route. With threads,
 * another may be waiting for the worker, which this one holds as it naps. */
static bool sleeps_lightly(void)
{
    return mpi_context.one_thread && !mpi_context.shares_node && pace_notes.call == PACE_WAITING
           && worker_count == 1 && workers[0]->wakeup.hears_nodes;
}

/* Short messages in MPICH's own shared memory leave no trace here, so one long wait looks like
 * many calls that each end quickly, unless the call is known. */
static bool may_nap(int64_t now)
{
    if (mpi_context.hides_traffic && pace_notes.call != PACE_WAITING)
        return false;
    bool patient = pace.vendor_was_last && !(pace.crowded && sleeps_lightly());
    return now < pace.shun_until
           || now - pace.idle_since >= (patient ? NAP_AFTER_VENDOR : NAP_AFTER_ROUTED);
}

static void nap(int64_t waited)
{
    /* Even a light nap is bounded, since MPICH may have a step of its own to take. */
    int64_t length =
        sleeps_lightly() ? MIN(waited, LIGHT_NAP_MAX) : MIN(waited / NAP_DIVISOR, NAP_MAX);

    gateway_wait(worker_count == 1 ? workers[0]->wakeup.fd : -1, MAX(length, NAP_MIN));
    if (worker_count > 1)
        pace.untimed_turns = TURNS_FOR_ALL_WORKERS;
    if (mpi_context.hides_traffic)
        pace.wakeful_turns = LONG_GAPS_OF_TRAFFIC - 1;
}

static void let_go(int64_t now)
{
    if (pace_notes.call == PACE_POLLING) {
        if (only_polls())
            yield();
    } else if (now < pace.sparing_until || pace.wakeful_turns > 0) {
        pace.wakeful_turns -= pace.wakeful_turns > 0;
    } else if (!may_nap(now)) {
        yield();
    } else {
        nap(now - pace.idle_since);
    }
}

void pace_leave(bool idle)
{
    if (pace.turns > 0)
        return;
    if (idle)
        let_go(pace.looked_at);
    pace.mpi_yields = false;
    pace.tick = read_tick();
    pace.left_at = read_clock();
}
