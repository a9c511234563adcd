/* Pauses between retries that grow, and vary at random, so that many who failed together do not all
 * try again together. */
#ifndef COMMON_UTIL_BACKOFF_H
#define COMMON_UTIL_BACKOFF_H

struct backoff {
    double first, longest; /* seconds, before the jitter of a fifth either way */
    double growth;
    double pause; /* the last one; 0 before the first */
};

/* BACKOFF_RETRY is for trying again after a failure. BACKOFF_POLL is for watching for a change: it
 * grows slowly, so the change is noticed within a small share of the time already waited. */
#define BACKOFF_RETRY(first, longest) ((struct backoff){first, longest, 2, 0})
#define BACKOFF_POLL(first, longest) ((struct backoff){first, longest, 1.1, 0})

/* Returns the next pause, in seconds. */
double backoff_next(struct backoff *backoff);

/* Sleep for the next pause. */
void backoff_sleep(struct backoff *backoff);

/* After a success: start again from the first pause. */
void backoff_reset(struct backoff *backoff);

#endif
