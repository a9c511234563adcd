/* The connections that have not yet proved who they are. */
#ifndef GRAM_ROOT_UNAUTHENTICATED_H
#define GRAM_ROOT_UNAUTHENTICATED_H

#include "common/io/address.h"

#include <stddef.h>

/* No process is forked for a connection until it sends something. */
struct pending_connection {
    int socket;
    /* -1 before the fork; then a pipe that the monitor closes on authentication or exit. */
    int monitor;
    struct address address;
    double since;
    struct in6_addr origin; /* its address, or for IPv6 its /64, all of which one host may hold */
    size_t same_origin;     /* how many others have that origin */
};

/* All zeros is an empty list. */
struct unauthenticated {
    struct pending_connection *list; /* oldest first */
    size_t count, capacity;
};

/* Takes the socket. */
void unauthenticated_add(struct unauthenticated *unauthenticated, int socket,
                         struct address address);

/* Remove the connection at `index`, closing the listener's descriptors. Later entries move up. */
void unauthenticated_remove(struct unauthenticated *unauthenticated, size_t index);

/* The index of the connection to drop: the oldest from the busiest origin, so that a flood from one
 * origin cannot keep others out. */
size_t unauthenticated_choose_victim(const struct unauthenticated *unauthenticated);

void unauthenticated_clear(struct unauthenticated *unauthenticated);

#endif
