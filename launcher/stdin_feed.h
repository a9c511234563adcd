/* The user's stdin, on its way to the site whose rank reads it. Each byte is kept until the site
 * acknowledges it, so a new connection can go on where the last one broke. */
#ifndef LAUNCHER_STDIN_FEED_H
#define LAUNCHER_STDIN_FEED_H

#include "common/http.h"

/* Takes `fd`. */
struct stdin_feed *stdin_feed_create(struct event_base *loop, int fd);

/* Send it to the job of this name on this connection, in place of any earlier one. */
void stdin_feed_connect(struct stdin_feed *feed, struct http *http, const char *job);

/* Whether its request has failed, as when a late one from an earlier connection took its place. */
bool stdin_feed_is_cut(const struct stdin_feed *feed);

void stdin_feed_destroy(struct stdin_feed *feed);

#endif
