/* The user's stdin, on its way to the site whose rank reads it. Each byte is kept until the site
 * acknowledges it, so a new connection can go on where the last one broke. */
#ifndef LAUNCHER_STDIN_FEED_H
#define LAUNCHER_STDIN_FEED_H

#include "common/http.h"

/* Takes `fd`. */
struct stdin_feed *stdin_feed_create(struct event_base *loop, int fd);

/* Send it to the job of this name on this connection, in place of any earlier one. */
void stdin_feed_connect(struct stdin_feed *feed, struct http *http, const char *job);

void stdin_feed_destroy(struct stdin_feed *feed);

#endif
