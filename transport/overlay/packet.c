#include "transport/overlay/packet.h"

#include "common/util/memory.h"

#include <arpa/inet.h>
#include <string.h>

enum { WORTH_SHARING = 4096, BOOKKEEPING = 64 };

struct packet *packet_create(struct frame frame)
{
    struct packet *packet = xcheck(malloc(sizeof *packet + FRAME_HEADER_SIZE + frame.size));

    packet->references = 1;
    packet->size = FRAME_HEADER_SIZE + frame.size;
    frame_encode(frame, packet->bytes);
    return packet;
}

struct packet *packet_hold(struct packet *packet)
{
    packet->references++;
    return packet;
}

void packet_release(struct packet *packet)
{
    if (packet && --packet->references == 0)
        free(packet);
}

struct frame packet_frame(const struct packet *packet)
{
    return frame_decode(packet->bytes);
}

bool packet_is_whole(const struct packet *packet)
{
    return packet_frame(packet).size == packet->size - FRAME_HEADER_SIZE;
}

uint32_t packet_field(const struct packet *packet, size_t index)
{
    uint32_t value;

    memcpy(&value, packet->bytes + PACKET_FIELD_OFFSET(index), sizeof value);
    return ntohl(value);
}

void packet_set_field(struct packet *packet, size_t index, uint32_t value)
{
    value = htonl(value);
    memcpy(packet->bytes + PACKET_FIELD_OFFSET(index), &value, sizeof value);
}

static void release_sent(const void *, size_t, void *packet)
{
    packet_release(packet);
}

void packet_append(struct packet *packet, size_t offset, struct evbuffer *output)
{
    packet_append_part(packet, offset, packet->size - offset, output);
}

void packet_append_part(struct packet *packet, size_t offset, size_t size, struct evbuffer *output)
{
    if (size < WORTH_SHARING)
        evbuffer_add(output, packet->bytes + offset, size);
    else
        evbuffer_add_reference(output, packet->bytes + offset, size, release_sent,
                               packet_hold(packet));
}

struct packet *packet_queue_at(const struct packet_queue *queue, size_t index)
{
    return queue->ring[(queue->first + index) & (queue->capacity - 1)];
}

static void grow(struct packet_queue *queue)
{
    size_t capacity = queue->capacity ? 2 * queue->capacity : 16;
    struct packet **ring = xcalloc(capacity, sizeof(struct packet *));

    for (size_t i = 0; i < queue->count; i++)
        ring[i] = packet_queue_at(queue, i);
    free(queue->ring);
    queue->ring = ring;
    queue->capacity = capacity;
    queue->first = 0;
}

void packet_queue_push(struct packet_queue *queue, struct packet *packet)
{
    if (queue->count == queue->capacity)
        grow(queue);
    queue->ring[(queue->first + queue->count++) & (queue->capacity - 1)] = packet_hold(packet);
    queue->bytes += packet->size + BOOKKEEPING;
}

void packet_queue_shift(struct packet_queue *queue)
{
    struct packet *packet = packet_queue_at(queue, 0);

    queue->first++;
    queue->count--;
    queue->bytes -= packet->size + BOOKKEEPING;
    packet_release(packet);
}

void packet_queue_clear(struct packet_queue *queue)
{
    while (queue->count)
        packet_queue_shift(queue);
    free(queue->ring);
    *queue = (struct packet_queue){};
}
