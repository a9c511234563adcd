/* The user's stdin, on its way to the site whose rank reads it. Each byte is kept until the site
 * acknowledges it, so a new connection can go on where the last one broke. */
#ifndef LAUNCHER_SITE_STDIN_FEED_H
#define LAUNCHER_SITE_STDIN_FEED_H

#include "common/io/http.h"

/* Takes `fd`. With -1 there is nothing to send, not even an end, before stdin_feed_resume().
 * `delivered` is woken when stdin_feed_is_delivered() may have become true. */
struct stdin_feed *stdin_feed_create(struct event_base *loop, int fd, struct task *delivered);

/* An earlier coordinator sent all of stdin, this many bytes, but perhaps not its end. */
void stdin_feed_resume(struct stdin_feed *feed, uint64_t size);

/* Keep what is sent from now on, up to a limit, so that a later attempt can have it too. */
void stdin_feed_keep(struct stdin_feed *feed);
enum { STDIN_KEPT_MAX = 64 << 20 };

/* Whether all that was sent is still here; and start again from its first byte. */
bool stdin_feed_can_rewind(const struct stdin_feed *feed);
void stdin_feed_rewind(struct stdin_feed *feed);

/* Whether stdin has ended and the site has all of it; if so, sets `*size`. */
bool stdin_feed_is_delivered(const struct stdin_feed *feed, uint64_t *size);

/* Send stdin to the job of this name on this connection, replacing any earlier request. */
void stdin_feed_connect(struct stdin_feed *feed, struct http *http, const char *job);

/* Whether the request has failed, as when a delayed one from an earlier connection replaced it. */
bool stdin_feed_is_cut(const struct stdin_feed *feed);

void stdin_feed_destroy(struct stdin_feed *feed);

#endif
