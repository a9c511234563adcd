#include "transport/rank/pace.h"

#include "transport/rank/gateway.h"

#include <sched.h>
#include <time.h>

enum { SPIN_NS = 200000, NAP_MAX_NS = 1000000, WORK_NS = 5000, BLIND_TURNS = 64 };

static _Thread_local struct {
    int64_t idle_since, left_at;
    unsigned blind_turns;
} pace __attribute__((tls_model("initial-exec")));

static int64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

bool pace_enter(void)
{
    if (pace.idle_since && now() - pace.left_at > WORK_NS)
        pace.idle_since = 0;
    return true;
}

void pace_idle(void)
{
    int64_t time = now();

    if (!pace.idle_since)
        pace.idle_since = time;
    else if (time - pace.idle_since < SPIN_NS)
        sched_yield();
    else
        gateway_wait(-1, (time - pace.idle_since) / 32 < NAP_MAX_NS ? (time - pace.idle_since) / 32
                                                                    : NAP_MAX_NS);
    pace.left_at = now();
}

void pace_note_vendor(void)
{
    pace.idle_since = 0;
}

void pace_note_routed(void)
{
    pace.idle_since = 0;
}

void pace_note_call(void)
{
    pace.idle_since = 0;
}
