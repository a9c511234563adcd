/* Packets are numbered in one series, which wraps around, and each names the one before it in its
 * flow. So neither end remembers a flow that has nothing on its way. */
#include "transport/overlay/circuit.h"

#include "common/util/memory.h"

#include <sys/param.h>
#include <uthash.h>

/* A packet that waits for no other is "after" itself. */
enum { FIELD_NUMBER = OVERLAY_FIELDS, FIELD_AFTER };

/* A query is a packet with nothing after those fields. It follows a late packet through the queues
 * of its flow, has its number, and asks whether it has come. */
enum { FIELD_QUERY = FIELD_AFTER };

/* Acknowledgements are a flow of their own. They hold the number of the first packet that has not
 * been delivered; a query whose packet is missing, or 0; and then the numbers of later packets that
 * have been delivered since the last acknowledgement. */
enum { FIELD_FIRST_MISSING = OVERLAY_FIELDS, FIELD_UNMET_QUERY, ACKNOWLEDGEMENT_FIELDS };
enum { ACKNOWLEDGEMENT_FLOW = 0, ACKNOWLEDGE_BYTES = 512 << 10, ACKNOWLEDGE_PACKETS = 256 };
static const double ACKNOWLEDGE_SECONDS = 0.05;

enum {
    PACKET_COST = 192, /* the memory that it takes to keep one */
    SHORT_MAX = 34 << 10,
    /* A path that passes a packet of this size passes all. */
    LONG_MIN_SIZE = 9000,
    /* One query can overtake its packet, where that is still in several streams of a link. */
    UNMET_QUERIES_MAX = 2,
};

struct flow {
    uint64_t key;
    uint32_t last_number;
    size_t bytes;
    UT_hash_handle hh;
};

struct sent_packet {
    uint32_t number;
    struct packet *packet;
    struct flow *flow;
    UT_hash_handle hh;
};

/* What is known of a number past the first missing one. */
struct arrival {
    uint32_t number;
    bool is_delivered;
    struct packet *follower; /* has come, and waits for this one */
    UT_hash_handle hh;
};

struct circuit {
    struct overlay *overlay;
    unsigned peer;
    size_t window;
    const struct circuit_handlers *handlers;
    void *context;

    struct sent_packet *unacknowledged; /* oldest first */
    size_t unacknowledged_bytes;
    struct flow *flows;
    uint32_t next_number;

    struct task *watchdog;
    uint64_t link_delivered;
    bool has_moved;
    unsigned stalled_seconds;
    /* About the oldest packet: answers to earlier queries do not count. */
    bool is_late;
    uint32_t query;
    unsigned unmet_queries;

    uint32_t first_missing;
    struct arrival *arrivals;
    uint32_t to_acknowledge[ACKNOWLEDGE_PACKETS];
    size_t to_acknowledge_count, to_acknowledge_bytes;
    struct task *acknowledger;
};

static bool is_before(uint32_t number, uint32_t other)
{
    return (int32_t)(number - other) < 0;
}

/* Sending. */

static struct flow *find_flow(const struct circuit *circuit, uint64_t key)
{
    struct flow *flow;

    HASH_FIND(hh, circuit->flows, &key, sizeof key, flow);
    return flow;
}

/* Flows that share a label share a turn on the links, and nothing else. */
struct packet *circuit_packet(const struct circuit *circuit, uint64_t key, size_t size)
{
    uint64_t mixed = (key * 0x9e3779b97f4a7c15) >> 32;

    return overlay_packet(circuit->overlay, circuit->peer, (uint16_t)(1 + mixed % UINT16_MAX),
                          sizeof(uint32_t) * (CIRCUIT_FIELDS - OVERLAY_FIELDS) + size);
}

bool circuit_has_room(const struct circuit *circuit, uint64_t key, size_t size)
{
    const struct flow *flow = find_flow(circuit, key);
    size_t own = flow ? flow->bytes : 0;

    if (own + size <= SHORT_MAX)
        return circuit->unacknowledged_bytes < circuit->window + circuit->window / 4;
    return circuit->unacknowledged_bytes < circuit->window
           && own * HASH_COUNT(circuit->flows) < circuit->window * 2;
}

static void forget_queries(struct circuit *circuit)
{
    circuit->query = MAX(circuit->query + 1, 1);
    circuit->unmet_queries = 0;
    circuit->is_late = false;
}

void circuit_send(struct circuit *circuit, uint64_t key, struct packet *packet)
{
    struct sent_packet *sent = xcalloc(1, sizeof *sent);
    struct flow *flow = find_flow(circuit, key);
    uint32_t number = circuit->next_number++;

    if (!flow) {
        flow = xcalloc(1, sizeof *flow);
        *flow = (struct flow){.key = key, .last_number = number};
        HASH_ADD(hh, circuit->flows, key, sizeof key, flow);
    }
    if (!task_is_pending(circuit->watchdog))
        task_after(circuit->watchdog, 1);
    packet_set_field(packet, FIELD_NUMBER, number);
    packet_set_field(packet, FIELD_AFTER, flow->last_number);
    flow->last_number = number;
    flow->bytes += packet->size + PACKET_COST;
    circuit->unacknowledged_bytes += packet->size + PACKET_COST;
    *sent = (struct sent_packet){.number = number, .packet = packet, .flow = flow};
    HASH_ADD(hh, circuit->unacknowledged, number, sizeof number, sent);
    overlay_send(circuit->overlay, packet);
}

static void forget_sent(struct circuit *circuit, struct sent_packet *sent)
{
    size_t cost = sent->packet->size + PACKET_COST;
    bool is_oldest = sent == circuit->unacknowledged;

    circuit->has_moved |= is_oldest || sent->packet->size >= LONG_MIN_SIZE;
    if (is_oldest)
        forget_queries(circuit);
    circuit->unacknowledged_bytes -= cost;
    sent->flow->bytes -= cost;
    if (!sent->flow->bytes) {
        HASH_DEL(circuit->flows, sent->flow);
        free(sent->flow);
    }
    HASH_DEL(circuit->unacknowledged, sent);
    packet_release(sent->packet);
    free(sent);
}

static void accept_acknowledgement(struct circuit *circuit, const struct packet *packet)
{
    uint32_t first_missing = packet_field(packet, FIELD_FIRST_MISSING);
    struct sent_packet *sent;

    while (circuit->unacknowledged && is_before(circuit->unacknowledged->number, first_missing))
        forget_sent(circuit, circuit->unacknowledged);
    for (size_t i = ACKNOWLEDGEMENT_FIELDS; PACKET_FIELD_OFFSET(i + 1) <= packet->size; i++) {
        uint32_t number = packet_field(packet, i);
        HASH_FIND(hh, circuit->unacknowledged, &number, sizeof number, sent);
        if (sent)
            forget_sent(circuit, sent);
    }
    if (packet_field(packet, FIELD_UNMET_QUERY) == circuit->query) {
        circuit->query = MAX(circuit->query + 1, 1);
        if (++circuit->unmet_queries == UNMET_QUERIES_MAX)
            circuit_resend(circuit);
    }
    circuit->handlers->room(circuit->context);
}

static void send_acknowledgement(struct circuit *circuit, uint32_t unmet_query)
{
    size_t count = 0;

    for (size_t i = 0; i < circuit->to_acknowledge_count; i++)
        if (!is_before(circuit->to_acknowledge[i], circuit->first_missing))
            circuit->to_acknowledge[count++] = circuit->to_acknowledge[i];
    struct packet *packet =
        overlay_packet(circuit->overlay, circuit->peer, ACKNOWLEDGEMENT_FLOW,
                       sizeof(uint32_t) * (ACKNOWLEDGEMENT_FIELDS - OVERLAY_FIELDS + count));
    packet_set_field(packet, FIELD_UNMET_QUERY, unmet_query);
    packet_set_field(packet, FIELD_FIRST_MISSING, circuit->first_missing);
    for (size_t i = 0; i < count; i++)
        packet_set_field(packet, ACKNOWLEDGEMENT_FIELDS + i, circuit->to_acknowledge[i]);
    task_cancel(circuit->acknowledger);
    circuit->to_acknowledge_count = circuit->to_acknowledge_bytes = 0;
    overlay_send(circuit->overlay, packet);
    packet_release(packet);
}

static void acknowledge(void *circuit)
{
    send_acknowledgement(circuit, 0);
}

void circuit_resend(struct circuit *circuit)
{
    overlay_withdraw(circuit->overlay, circuit->peer);
    if (circuit->first_missing)
        acknowledge(circuit);
    forget_queries(circuit);
    for (struct sent_packet *sent = circuit->unacknowledged; sent; sent = sent->hh.next)
        overlay_send(circuit->overlay, sent->packet);
}

/* TCP loses nothing, and we hear of it when our own link breaks. But nothing reports a packet that
 * a relay has lost, and by time alone that is like one in the queue of a slow relay. */
static void ask_after_oldest(const struct circuit *circuit)
{
    const struct sent_packet *oldest = circuit->unacknowledged;
    struct packet *query = circuit_packet(circuit, oldest->flow->key, 0);

    packet_set_field(query, FIELD_NUMBER, oldest->number);
    packet_set_field(query, FIELD_QUERY, circuit->query);
    overlay_send(circuit->overlay, query);
    packet_release(query);
}

static void watch(void *context)
{
    struct circuit *circuit = context;
    struct overlay_route route = overlay_route(circuit->overlay, circuit->peer);
    /* A slow link may take seconds over one packet. */
    bool has_moved =
        circuit->has_moved || (route.is_direct && route.delivered != circuit->link_delivered);

    circuit->link_delivered = route.delivered;
    circuit->stalled_seconds =
        has_moved || !circuit->unacknowledged ? 0 : circuit->stalled_seconds + 1;
    circuit->has_moved = false;
    if (!circuit->unacknowledged)
        return;
    task_after(circuit->watchdog, 1);
    if (circuit->is_late)
        ask_after_oldest(circuit);
    circuit->is_late = true;
}

unsigned circuit_stalled_seconds(const struct circuit *circuit)
{
    return circuit->stalled_seconds;
}

/* Receiving. */

static struct arrival *find_arrival(const struct circuit *circuit, uint32_t number)
{
    struct arrival *arrival;

    HASH_FIND(hh, circuit->arrivals, &number, sizeof number, arrival);
    return arrival;
}

static struct arrival *note_arrival(struct circuit *circuit, uint32_t number)
{
    struct arrival *arrival = find_arrival(circuit, number);

    if (!arrival) {
        arrival = xcalloc(1, sizeof *arrival);
        arrival->number = number;
        HASH_ADD(hh, circuit->arrivals, number, sizeof number, arrival);
    }
    return arrival;
}

static void forget_arrival(struct circuit *circuit, struct arrival *arrival)
{
    HASH_DEL(circuit->arrivals, arrival);
    packet_release(arrival->follower);
    free(arrival);
}

static bool is_delivered(const struct circuit *circuit, uint32_t number)
{
    const struct arrival *arrival = find_arrival(circuit, number);

    return is_before(number, circuit->first_missing) || (arrival && arrival->is_delivered);
}

static void plan_acknowledgement(struct circuit *circuit, uint32_t number, size_t size)
{
    circuit->to_acknowledge[circuit->to_acknowledge_count++] = number;
    circuit->to_acknowledge_bytes += size;
    if (circuit->to_acknowledge_count == ACKNOWLEDGE_PACKETS
        || circuit->to_acknowledge_bytes >= ACKNOWLEDGE_BYTES)
        acknowledge(circuit);
    else if (!task_is_pending(circuit->acknowledger))
        task_after(circuit->acknowledger, ACKNOWLEDGE_SECONDS);
}

/* Returns the packet that waited for this one, if any, with a reference. */
static struct packet *deliver(struct circuit *circuit, struct packet *packet)
{
    uint32_t number = packet_field(packet, FIELD_NUMBER);
    struct packet *follower = nullptr;

    if (is_delivered(circuit, number))
        return nullptr;
    if (number == circuit->first_missing && !circuit->arrivals) {
        circuit->first_missing++;
    } else {
        struct arrival *arrival = note_arrival(circuit, number);
        follower = arrival->follower;
        arrival->follower = nullptr;
        arrival->is_delivered = true;
        for (; (arrival = find_arrival(circuit, circuit->first_missing)) && arrival->is_delivered;
             circuit->first_missing++)
            forget_arrival(circuit, arrival);
    }
    circuit->handlers->delivered(circuit->context, packet);
    plan_acknowledgement(circuit, number, packet->size);
    return follower;
}

static void accept_data(struct circuit *circuit, struct packet *packet)
{
    uint32_t number = packet_field(packet, FIELD_NUMBER), after = packet_field(packet, FIELD_AFTER);

    if (is_delivered(circuit, number)) {
        plan_acknowledgement(circuit, number, 0);
    } else if (after != number && !is_delivered(circuit, after)) {
        struct arrival *awaited = note_arrival(circuit, after);
        if (!awaited->follower)
            awaited->follower = packet_hold(packet);
    } else {
        packet_hold(packet);
        for (struct packet *follower; packet; packet = follower) {
            follower = deliver(circuit, packet);
            packet_release(packet);
        }
    }
}

static void answer_query(struct circuit *circuit, const struct packet *query)
{
    bool is_met = is_delivered(circuit, packet_field(query, FIELD_NUMBER));

    send_acknowledgement(circuit, is_met ? 0 : packet_field(query, FIELD_QUERY));
}

void circuit_receive(struct circuit *circuit, struct packet *packet)
{
    if (overlay_packet_label(packet) == ACKNOWLEDGEMENT_FLOW) {
        if (packet->size >= PACKET_FIELD_OFFSET(ACKNOWLEDGEMENT_FIELDS))
            accept_acknowledgement(circuit, packet);
    } else if (packet->size == PACKET_FIELD_OFFSET(CIRCUIT_FIELDS)) {
        answer_query(circuit, packet);
    } else if (packet->size > PACKET_FIELD_OFFSET(CIRCUIT_FIELDS)) {
        accept_data(circuit, packet);
    }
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
        .watchdog = task_create(loop, watch, circuit),
        .query = 1,
        .acknowledger = task_create(loop, acknowledge, circuit),
    };
    return circuit;
}

void circuit_destroy(struct circuit *circuit)
{
    if (!circuit)
        return;
    // NOLINTBEGIN(clang-analyzer-unix.Malloc): it misses that HASH_DEL moves the head
    while (circuit->arrivals)
        forget_arrival(circuit, circuit->arrivals);
    while (circuit->unacknowledged)
        forget_sent(circuit, circuit->unacknowledged);
    // NOLINTEND(clang-analyzer-unix.Malloc)
    task_destroy(circuit->watchdog);
    task_destroy(circuit->acknowledger);
    free(circuit);
}
