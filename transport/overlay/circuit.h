/* Packets between two gateways, once each, whatever happens to the links between. Those of one flow
 * arrive in order, and never wait for another flow's. */
#ifndef TRANSPORT_OVERLAY_CIRCUIT_H
#define TRANSPORT_OVERLAY_CIRCUIT_H

#include "transport/overlay/overlay.h"

/* The sender's own fields start here. */
enum { CIRCUIT_FIELDS = OVERLAY_FIELDS + 2 };

struct circuit_handlers {
    /* The packet is borrowed, and has at least the circuit's fields. */
    void (*delivered)(void *context, struct packet *packet);
    /* circuit_has_room() may have become true. */
    task_function *room;
};

/* `window` is how many bytes may be unacknowledged. The flows share it equally, and short packets
 * may exceed it by a quarter. */
struct circuit *circuit_create(struct event_base *loop, struct overlay *overlay, unsigned peer,
                               size_t window, const struct circuit_handlers *handlers,
                               void *context);

/* Accepts nullptr. */
void circuit_destroy(struct circuit *circuit);

/* A flow's `key` is any number that the sender chooses. */
bool circuit_has_room(const struct circuit *circuit, uint64_t key, size_t size);

/* A packet with room for `size` bytes, at least one, after the circuit's fields. */
struct packet *circuit_packet(const struct circuit *circuit, uint64_t key, size_t size);

/* Takes the caller's reference. Sends even when there is no room. */
void circuit_send(struct circuit *circuit, uint64_t key, struct packet *packet);

/* Call when the overlay has a packet from this peer. */
void circuit_receive(struct circuit *circuit, struct packet *packet);

/* Call when the route to the peer has changed: sends all unacknowledged packets again. */
void circuit_resend(struct circuit *circuit);

/* For how long packets have been waiting to be acknowledged while no data moved. */
unsigned circuit_stalled_seconds(const struct circuit *circuit);

#endif
