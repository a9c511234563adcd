#include "transport/overlay/circuit.h"

#include "common/util/memory.h"

#include <uthash.h>

/* Numbers wrap around. An acknowledgement is a packet with nothing after its number, which is that
 * of the first packet not yet delivered. */
enum { FIELD_NUMBER = OVERLAY_FIELDS, ACKNOWLEDGE_BYTES = 512 << 10, PACKET_COST = 128 };
static const double ACKNOWLEDGE_SECONDS = 0.05, PATIENCE_SECONDS = 2, PATIENCE_MAX_SECONDS = 16;

struct early_packet {
    uint32_t number;
    struct packet *packet;
    UT_hash_handle hh;
};

struct circuit {
    struct overlay *overlay;
    unsigned peer;
    size_t window;
    const struct circuit_handlers *handlers;
    void *context;

    struct packet_queue unacknowledged;
    uint32_t first_unacknowledged;
    /* Resends after a silence, since nothing reports a packet that a relay has lost. */
    struct task *repeater;
    double patience;

    uint32_t expected;
    struct early_packet *early;
    size_t bytes_since_acknowledgement;
    struct task *acknowledger;
};

struct packet *circuit_packet(const struct circuit *circuit, size_t size)
{
    return overlay_packet(circuit->overlay, circuit->peer, sizeof(uint32_t) + size);
}

bool circuit_has_room(const struct circuit *circuit)
{
    return circuit->unacknowledged.bytes < circuit->window;
}

void circuit_send(struct circuit *circuit, struct packet *packet)
{
    if (!circuit->unacknowledged.count)
        task_after(circuit->repeater, circuit->patience);
    packet_set_field(packet, FIELD_NUMBER,
                     circuit->first_unacknowledged + (uint32_t)circuit->unacknowledged.count);
    packet_queue_push(&circuit->unacknowledged, packet);
    overlay_send(circuit->overlay, packet);
    packet_release(packet);
}

static void acknowledge(void *context)
{
    struct circuit *circuit = context;
    struct packet *packet = circuit_packet(circuit, 0);

    task_cancel(circuit->acknowledger);
    circuit->bytes_since_acknowledgement = 0;
    packet_set_field(packet, FIELD_NUMBER, circuit->expected);
    overlay_send(circuit->overlay, packet);
    packet_release(packet);
}

void circuit_resend(struct circuit *circuit)
{
    if (circuit->expected)
        acknowledge(circuit);
    for (size_t i = 0; i < circuit->unacknowledged.count; i++)
        overlay_send(circuit->overlay, packet_queue_at(&circuit->unacknowledged, i));
}

static void repeat_after_silence(void *context)
{
    struct circuit *circuit = context;

    circuit_resend(circuit);
    if (circuit->patience < PATIENCE_MAX_SECONDS)
        circuit->patience *= 2;
    task_after(circuit->repeater, circuit->patience);
}

static void accept_acknowledgement(struct circuit *circuit, uint32_t number)
{
    uint32_t gained = number - circuit->first_unacknowledged;

    if (gained == 0 || gained > circuit->unacknowledged.count)
        return;
    circuit->first_unacknowledged = number;
    while (gained--)
        packet_queue_shift(&circuit->unacknowledged);
    circuit->patience = PATIENCE_SECONDS;
    if (circuit->unacknowledged.count)
        task_after(circuit->repeater, circuit->patience);
    else
        task_cancel(circuit->repeater);
    circuit->handlers->room(circuit->context);
}

static void deliver(struct circuit *circuit, struct packet *packet)
{
    circuit->expected++;
    circuit->bytes_since_acknowledgement += packet->size + PACKET_COST;
    circuit->handlers->delivered(circuit->context, packet);
}

static struct early_packet *find_early(const struct circuit *circuit, uint32_t number)
{
    struct early_packet *early;

    HASH_FIND(hh, circuit->early, &number, sizeof number, early);
    return early;
}

static void keep_early(struct circuit *circuit, uint32_t number, struct packet *packet)
{
    if (find_early(circuit, number))
        return;
    struct early_packet *early = xcalloc(1, sizeof *early);
    early->number = number;
    early->packet = packet_hold(packet);
    HASH_ADD(hh, circuit->early, number, sizeof number, early);
}

static void forget_early(struct circuit *circuit, struct early_packet *early)
{
    HASH_DEL(circuit->early, early);
    packet_release(early->packet);
    free(early);
}

void circuit_receive(struct circuit *circuit, struct packet *packet)
{
    if (packet->size < PACKET_FIELD_OFFSET(CIRCUIT_FIELDS))
        return;
    uint32_t number = packet_field(packet, FIELD_NUMBER);
    if (packet->size == PACKET_FIELD_OFFSET(CIRCUIT_FIELDS)) {
        accept_acknowledgement(circuit, number);
        return;
    }
    if (number == circuit->expected)
        deliver(circuit, packet);
    else if ((int32_t)(number - circuit->expected) > 0)
        keep_early(circuit, number, packet);
    for (struct early_packet *early; (early = find_early(circuit, circuit->expected));) {
        deliver(circuit, early->packet);
        forget_early(circuit, early);
    }
    if (circuit->bytes_since_acknowledgement >= ACKNOWLEDGE_BYTES)
        acknowledge(circuit);
    else if (!task_is_pending(circuit->acknowledger))
        task_after(circuit->acknowledger, ACKNOWLEDGE_SECONDS);
}

struct circuit *circuit_create(struct event_base *loop, struct overlay *overlay, unsigned peer,
                               size_t window, const struct circuit_handlers *handlers,
                               void *context)
{
    struct circuit *circuit = xcalloc(1, sizeof *circuit);

    *circuit = (struct circuit){
        .overlay = overlay,
        .peer = peer,
        .window = window,
        .handlers = handlers,
        .context = context,
        .repeater = task_create(loop, repeat_after_silence, circuit),
        .patience = PATIENCE_SECONDS,
        .acknowledger = task_create(loop, acknowledge, circuit),
    };
    return circuit;
}

void circuit_destroy(struct circuit *circuit)
{
    if (!circuit)
        return;
    struct early_packet *early = circuit->early;
    HASH_CLEAR(hh, circuit->early);
    for (struct early_packet *next; early; early = next) {
        next = early->hh.next;
        packet_release(early->packet);
        free(early);
    }
    packet_queue_clear(&circuit->unacknowledged);
    task_destroy(circuit->repeater);
    task_destroy(circuit->acknowledger);
    free(circuit);
}
