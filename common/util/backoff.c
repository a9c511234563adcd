#include "common/util/backoff.h"

#include <stdint.h>
#include <sys/param.h>
#include <sys/random.h>
#include <time.h>

static const double JITTER = 0.2;

double backoff_next(struct backoff *backoff)
{
    int16_t random = 0;

    /* Ask the kernel, since processes that were forked from one would share a generator's state. */
    (void)!getrandom(&random, sizeof random, GRND_NONBLOCK);
    backoff->pause = MIN(MAX(backoff->growth * backoff->pause, backoff->first), backoff->longest);
    return backoff->pause * (1 + JITTER * random / -INT16_MIN);
}

void backoff_sleep(struct backoff *backoff)
{
    double seconds = backoff_next(backoff);
    time_t whole = (time_t)seconds;

    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, nullptr);
}

void backoff_reset(struct backoff *backoff)
{
    backoff->pause = 0;
}
