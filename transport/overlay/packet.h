/* One whole frame of a link, header included, shared between queues without copying. */
#ifndef TRANSPORT_OVERLAY_PACKET_H
#define TRANSPORT_OVERLAY_PACKET_H

#include "common/io/frame.h"

struct packet {
    unsigned references;
    size_t size;
    unsigned char bytes[];
};

/* A new packet with its header written, room for the body, and one reference. */
struct packet *packet_create(struct frame frame);
struct packet *packet_hold(struct packet *packet);

/* Accepts nullptr. */
void packet_release(struct packet *packet);

struct frame packet_frame(const struct packet *packet);

/* Whether its header agrees with its size: for one whose header was overwritten. */
bool packet_is_whole(const struct packet *packet);

/* A body starts with 32-bit fields, most significant byte first. These get, set and locate the
 * field at `index`. The caller must have checked the packet's size. */
uint32_t packet_field(const struct packet *packet, size_t index);
void packet_set_field(struct packet *packet, size_t index, uint32_t value);
#define PACKET_FIELD_OFFSET(index) (FRAME_HEADER_SIZE + sizeof(uint32_t) * (index))

/* Append its bytes from `offset` on. They must not change afterwards. */
void packet_append(struct packet *packet, size_t offset, struct evbuffer *output);
void packet_append_part(struct packet *packet, size_t offset, size_t size, struct evbuffer *output);

/* First in, first out. All zeros is empty. It owns a reference to each packet. */
struct packet_queue {
    struct packet **ring;
    size_t capacity, first, count;
    size_t bytes; /* the memory that they take */
};

void packet_queue_push(struct packet_queue *queue, struct packet *packet);
struct packet *packet_queue_at(const struct packet_queue *queue, size_t index);

/* Remove the first packet, and release it. */
void packet_queue_shift(struct packet_queue *queue);
void packet_queue_clear(struct packet_queue *queue);

#endif
