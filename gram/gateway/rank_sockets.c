#include "gram/gateway/rank_sockets.h"

#include "common/io/socket_channel.h"
#include "common/util/memory.h"
#include "protocol/ranking.h"
#include "transport/gateway/gateway.h"

#include <string.h>
#include <unistd.h>

struct rank_sockets {
    struct event_base *loop;
    struct overlay *overlay;
    const struct plan *plan;
    unsigned site;
    int *waiting; /* by slot; -1 before it connects and once the gateway has it */
    size_t slot_count, connected;
    struct ranking *ranking; /* this and `gateway` are nullptr until the start */
    struct gateway *gateway;
};

struct rank_sockets *rank_sockets_create(struct event_base *loop, struct overlay *overlay,
                                         const struct plan *plan, unsigned site)
{
    struct rank_sockets *sockets = xcalloc(1, sizeof *sockets);

    *sockets = (struct rank_sockets){.loop = loop, .overlay = overlay, .plan = plan, .site = site};
    for (size_t i = 0; i < plan->subjob_count; i++)
        if (plan->subjobs[i].site == site)
            sockets->slot_count += plan->subjobs[i].count;
    sockets->waiting = xcalloc(sockets->slot_count, sizeof(int));
    memset(sockets->waiting, -1, sockets->slot_count * sizeof(int));
    return sockets;
}

void rank_sockets_add(struct rank_sockets *sockets, size_t slot, int socket)
{
    if (slot >= sockets->slot_count || sockets->gateway) {
        close(socket);
        return;
    }
    if (sockets->waiting[slot] >= 0)
        close(sockets->waiting[slot]);
    else
        sockets->connected++;
    sockets->waiting[slot] = socket;
}

size_t rank_sockets_count(const struct rank_sockets *sockets)
{
    return sockets->connected;
}

static void start_run(struct rank_sockets *sockets, const struct gateway_run *run)
{
    for (uint32_t i = 0; i < run->count && run->first_slot + i < sockets->slot_count; i++) {
        int *socket = &sockets->waiting[run->first_slot + i];
        if (*socket >= 0)
            gateway_add_rank(sockets->gateway, socket_channel_open(sockets->loop, *socket, nullptr),
                             run->first_rank + i, run->world_first, run->world_size);
        *socket = -1;
    }
}

void rank_sockets_start(struct rank_sockets *sockets, const struct gateway_start *start)
{
    if (sockets->gateway)
        return;
    sockets->ranking = ranking_create(sockets->plan, &start->release);
    sockets->gateway = gateway_create(sockets->loop, sockets->overlay, sockets->site,
                                      (unsigned)sockets->plan->site_count,
                                      sockets->ranking->site_of, sockets->ranking->rank_count);
    for (size_t i = 0; i < start->run_count; i++)
        start_run(sockets, &start->runs[i]);
}

unsigned rank_sockets_stalled_seconds(const struct rank_sockets *sockets, unsigned site)
{
    return sockets->gateway ? gateway_stalled_seconds(sockets->gateway, site) : 0;
}

void rank_sockets_destroy(struct rank_sockets *sockets)
{
    if (!sockets)
        return;
    gateway_destroy(sockets->gateway);
    ranking_destroy(sockets->ranking);
    for (size_t i = 0; i < sockets->slot_count; i++)
        if (sockets->waiting[i] >= 0)
            close(sockets->waiting[i]);
    free(sockets->waiting);
    free(sockets);
}
