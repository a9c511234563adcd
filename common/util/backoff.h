/* Pauses between retries that grow, and vary at random, so that many who failed together do not all
 * try again together. */
#ifndef COMMON_UTIL_BACKOFF_H
#define COMMON_UTIL_BACKOFF_H

struct backoff {
    double first, longest; /* seconds, before the jitter of a fifth either way */
    double growth;
    double pause; /* the last one; 0 before the first */
};

/* For trying again after a failure; and for watching for a change, which is then noticed within a
 * small share of the time that it took. */
#define BACKOFF_RETRY(first, longest) ((struct backoff){first, longest, 2, 0})
#define BACKOFF_POLL(first, longest) ((struct backoff){first, longest, 1.1, 0})

/* The seconds to wait now. */
double backoff_next(struct backoff *backoff);

/* Block for that long. */
void backoff_sleep(struct backoff *backoff);

/* After a success: start again from the first pause. */
void backoff_reset(struct backoff *backoff);

#endif
