#include "gram/gatekeeper/strangers.h"

#include "common/memory.h"
#include "common/units.h"

#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

static struct in6_addr origin_of(const char *host)
{
    const size_t half = sizeof(struct in6_addr) / 2;
    struct in6_addr origin = {0};

    if (inet_pton(AF_INET6, host, &origin) == 1)
        memset(origin.s6_addr + half, 0, half);
    else
        inet_pton(AF_INET, host, origin.s6_addr + half);
    return origin;
}

/* Returns how many have this origin. */
static size_t adjust_fellows(struct strangers *strangers, const struct in6_addr *origin, int change)
{
    size_t count = 0;

    for (size_t i = 0; i < strangers->count; i++) {
        if (IN6_ARE_ADDR_EQUAL(&strangers->list[i].origin, origin)) {
            strangers->list[i].fellows += (size_t)change;
            count++;
        }
    }
    return count;
}

void strangers_add(struct strangers *strangers, int socket, struct address address)
{
    struct stranger stranger = {socket, -1, address, time_monotonic(), origin_of(address.host), 0};

    if (strangers->count == strangers->capacity) {
        strangers->capacity = 2 * strangers->capacity + 1;
        strangers->list = xreallocarray(strangers->list, strangers->capacity, sizeof stranger);
    }
    stranger.fellows = adjust_fellows(strangers, &stranger.origin, 1);
    strangers->list[strangers->count++] = stranger;
}

void strangers_remove(struct strangers *strangers, size_t index)
{
    struct stranger *place = &strangers->list[index], gone = *place;

    close(gone.socket);
    if (gone.monitor >= 0)
        close(gone.monitor);
    memmove(place, place + 1, (--strangers->count - index) * sizeof gone);
    adjust_fellows(strangers, &gone.origin, -1);
}

size_t strangers_choose_victim(const struct strangers *strangers)
{
    size_t victim = 0;

    for (size_t i = 1; i < strangers->count; i++)
        if (strangers->list[i].fellows > strangers->list[victim].fellows)
            victim = i;
    return victim;
}

void strangers_clear(struct strangers *strangers)
{
    while (strangers->count)
        strangers_remove(strangers, strangers->count - 1);
    free(strangers->list);
    *strangers = (struct strangers){0};
}
