#include "gram/root/unauthenticated.h"

#include "common/util/memory.h"
#include "common/util/units.h"

#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

static struct in6_addr origin_of(const char *host)
{
    const size_t half = sizeof(struct in6_addr) / 2;
    struct in6_addr origin = {};

    if (inet_pton(AF_INET6, host, &origin) == 1)
        memset(origin.s6_addr + half, 0, half);
    else
        inet_pton(AF_INET, host, origin.s6_addr + half);
    return origin;
}

/* Add `change` to `same_origin` in each connection from `origin`. Returns how many there are. */
static size_t adjust_fellows(struct unauthenticated *unauthenticated, const struct in6_addr *origin,
                             int change)
{
    size_t count = 0;

    for (size_t i = 0; i < unauthenticated->count; i++) {
        if (IN6_ARE_ADDR_EQUAL(&unauthenticated->list[i].origin, origin)) {
            unauthenticated->list[i].same_origin += (size_t)change;
            count++;
        }
    }
    return count;
}

void unauthenticated_add(struct unauthenticated *unauthenticated, int socket,
                         struct address address)
{
    struct pending_connection connection = {
        socket, -1, address, time_monotonic(), origin_of(address.host), 0};

    if (unauthenticated->count == unauthenticated->capacity) {
        unauthenticated->capacity = 2 * unauthenticated->capacity + 1;
        unauthenticated->list =
            xreallocarray(unauthenticated->list, unauthenticated->capacity, sizeof connection);
    }
    connection.same_origin = adjust_fellows(unauthenticated, &connection.origin, 1);
    unauthenticated->list[unauthenticated->count++] = connection;
}

void unauthenticated_remove(struct unauthenticated *unauthenticated, size_t index)
{
    struct pending_connection *place = &unauthenticated->list[index], gone = *place;

    close(gone.socket);
    if (gone.monitor >= 0)
        close(gone.monitor);
    memmove(place, place + 1, (--unauthenticated->count - index) * sizeof gone);
    adjust_fellows(unauthenticated, &gone.origin, -1);
}

size_t unauthenticated_choose_victim(const struct unauthenticated *unauthenticated)
{
    size_t victim = 0;

    for (size_t i = 1; i < unauthenticated->count; i++)
        if (unauthenticated->list[i].same_origin > unauthenticated->list[victim].same_origin)
            victim = i;
    return victim;
}

void unauthenticated_clear(struct unauthenticated *unauthenticated)
{
    while (unauthenticated->count)
        unauthenticated_remove(unauthenticated, unauthenticated->count - 1);
    free(unauthenticated->list);
    *unauthenticated = (struct unauthenticated){};
}
