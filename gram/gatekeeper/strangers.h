/* The connections that have not yet proved who they are. */
#ifndef GRAM_GATEKEEPER_STRANGERS_H
#define GRAM_GATEKEEPER_STRANGERS_H

#include "common/address.h"

#include <stddef.h>

/* It costs no process until it sends something. */
struct stranger {
    int socket;
    int monitor; /* -1 before the fork; then a pipe that the monitor closes when it is satisfied */
    struct address address;
    double since;
    struct in6_addr origin; /* its address, or for IPv6 its /64, all of which one host may hold */
    size_t fellows;         /* how many others have that origin */
};

/* All zeros is none. */
struct strangers {
    struct stranger *list; /* oldest first */
    size_t count, capacity;
};

/* Takes the socket. */
void strangers_add(struct strangers *strangers, int socket, struct address address);

/* Close our descriptors of it. Those after it move up. */
void strangers_remove(struct strangers *strangers, size_t index);

/* The oldest from the busiest origin, so that a flood from one cannot keep others out. */
size_t strangers_choose_victim(const struct strangers *strangers);

void strangers_clear(struct strangers *strangers);

#endif
