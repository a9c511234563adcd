/* Routed packets that wait for a link. Each flow, which as a rule is a pair of ranks, gets an equal
 * share of the bytes, and a short packet of a flow that has nothing else waiting goes first. */
#ifndef TRANSPORT_OVERLAY_FAIR_QUEUE_H
#define TRANSPORT_OVERLAY_FAIR_QUEUE_H

#include "transport/overlay/packet.h"

/* The first packet of a flow. The link may send it a slice at a time, and keeps its place here. */
struct outgoing {
    struct packet *packet; /* may be replaced by another, which the queue then owns */
    size_t sent;
    uint32_t number;
    bool is_prepared;
};

struct fair_queue *fair_queue_create(void);

/* Accepts nullptr. */
void fair_queue_destroy(struct fair_queue *queue);

/* `key` names the flow. The caller keeps its reference. */
void fair_queue_push(struct fair_queue *queue, uint64_t key, struct packet *packet);

bool fair_queue_holds(const struct fair_queue *queue, uint64_t flow);

/* The memory that the packets take. */
size_t fair_queue_bytes(const struct fair_queue *queue);

/* The packet whose turn it is, or nullptr if there is none. */
struct outgoing *fair_queue_next(struct fair_queue *queue);

/* That many more bytes of that packet have been sent. It is removed when all have. */
void fair_queue_advance(struct fair_queue *queue, size_t bytes);

/* Drop the packets of each flow for which `flow & mask` equals `value`. With `finish`, spare those
 * that are partly sent. */
void fair_queue_drop(struct fair_queue *queue, uint64_t mask, uint64_t value, bool finish);

#endif
