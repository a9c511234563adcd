/* Deficit round robin. A flow keeps its turn to the end of a packet, so that few packets are ever
 * partly sent, and pays for that in later turns. */
#include "transport/overlay/fair_queue.h"

#include "common/util/memory.h"

#include <uthash.h>
#include <utlist.h>

enum { TURN_BYTES = 64 << 10, SHORT_MAX = 34 << 10 };

struct flow {
    uint64_t key;
    struct outgoing first;
    size_t first_size; /* as it was pushed */
    struct packet_queue rest;
    long credit;
    struct flow *prev, *next;
    UT_hash_handle hh;
};

struct fair_queue {
    struct flow *by_key, *turns;
    size_t bytes;
};

static struct flow *find(const struct fair_queue *queue, uint64_t key)
{
    struct flow *flow;

    HASH_FIND(hh, queue->by_key, &key, sizeof key, flow);
    return flow;
}

bool fair_queue_holds(const struct fair_queue *queue, uint64_t flow)
{
    return find(queue, flow);
}

size_t fair_queue_bytes(const struct fair_queue *queue)
{
    return queue->bytes;
}

static void make_first(struct fair_queue *queue, struct flow *flow, struct packet *packet)
{
    flow->first = (struct outgoing){.packet = packet_hold(packet)};
    flow->first_size = packet->size;
    queue->bytes += packet->size;
}

void fair_queue_push(struct fair_queue *queue, uint64_t key, struct packet *packet)
{
    struct flow *flow = find(queue, key);

    if (flow) {
        queue->bytes -= flow->rest.bytes;
        packet_queue_push(&flow->rest, packet);
        queue->bytes += flow->rest.bytes;
        return;
    }
    flow = xcalloc(1, sizeof *flow);
    flow->key = key;
    flow->credit = 1;
    make_first(queue, flow, packet);
    HASH_ADD(hh, queue->by_key, key, sizeof key, flow);
    if (packet->size <= SHORT_MAX)
        DL_PREPEND(queue->turns, flow);
    else
        DL_APPEND(queue->turns, flow);
}

struct outgoing *fair_queue_next(struct fair_queue *queue)
{
    struct flow *flow;

    while ((flow = queue->turns) && flow->credit <= 0 && !flow->first.sent) {
        flow->credit += TURN_BYTES;
        DL_DELETE(queue->turns, flow);
        DL_APPEND(queue->turns, flow);
    }
    return flow ? &flow->first : nullptr;
}

static void drop_first(struct fair_queue *queue, struct flow *flow)
{
    queue->bytes -= flow->first_size;
    packet_release(flow->first.packet);
}

static void remove_flow(struct fair_queue *queue, struct flow *flow)
{
    drop_first(queue, flow);
    packet_queue_clear(&flow->rest);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every flow is in both
    HASH_DEL(queue->by_key, flow);
    DL_DELETE(queue->turns, flow);
    free(flow);
}

void fair_queue_advance(struct fair_queue *queue, size_t bytes)
{
    struct flow *flow = queue->turns;

    flow->credit -= (long)bytes;
    flow->first.sent += bytes;
    if (flow->first.sent < flow->first.packet->size)
        return;
    if (!flow->rest.count) {
        remove_flow(queue, flow);
        return;
    }
    drop_first(queue, flow);
    make_first(queue, flow, packet_queue_at(&flow->rest, 0));
    queue->bytes -= flow->rest.bytes;
    packet_queue_shift(&flow->rest);
    queue->bytes += flow->rest.bytes;
}

void fair_queue_drop(struct fair_queue *queue, uint64_t mask, uint64_t value, bool finish)
{
    struct flow *flow, *following;

    DL_FOREACH_SAFE (queue->turns, flow, following) {
        if ((flow->key & mask) != value)
            continue;
        queue->bytes -= flow->rest.bytes;
        packet_queue_clear(&flow->rest);
        if (!finish || !flow->first.sent)
            remove_flow(queue, flow);
    }
}

struct fair_queue *fair_queue_create(void)
{
    return xcalloc(1, sizeof(struct fair_queue));
}

void fair_queue_destroy(struct fair_queue *queue)
{
    if (queue)
        fair_queue_drop(queue, 0, 0, false);
    free(queue);
}
