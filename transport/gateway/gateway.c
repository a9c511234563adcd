#include "transport/gateway/gateway.h"

#include "common/util/memory.h"
#include "transport/gateway/rank_contract.h"
#include "transport/overlay/circuit.h"

#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* After these fields, a message holds the rank's frame as its receiver is to get it. */
enum { FIELD_KIND = CIRCUIT_FIELDS, FIELD_RANK, GATEWAY_FIELDS };
enum kind { MESSAGE, PAUSE, RESUME };

enum {
    /* Limits on unacknowledged bytes: WINDOW_TOTAL is shared among the other sites, and each site's
     * share is kept between WINDOW_MIN and WINDOW_MAX. */
    WINDOW_TOTAL = 48 << 20,
    WINDOW_MAX = 32 << 20,
    WINDOW_MIN = 4 << 20,
    /* Once all ranks together have this much unread, each may have only a little. */
    UNREAD_TOTAL = 48 << 20,
    UNREAD_WHEN_CROWDED = 1 << 20,
};

struct port {
    struct gateway *gateway;
    struct channel *socket;
    uint32_t rank, world_first, world_size;
    struct packet *next; /* its next frame, from when the header has come */
    bool held;           /* its next frame has nowhere to go */
    struct port *next_held;
};

struct gateway {
    struct overlay *overlay;
    unsigned self, site_count;
    const uint32_t *site_of;
    uint32_t rank_count;
    struct circuit **circuits; /* by site; our own is unused */
    struct port **ports;       /* by rank; nullptr for other sites' ranks and those that are gone */
    bool *paused;              /* by rank: it has too much unread */
    struct port *held;
    size_t unread;
};

static void release_held_ports(void *context)
{
    struct gateway *gateway = context;

    for (struct port *port = gateway->held; port; port = port->next_held) {
        port->held = false;
        channel_reread(port->socket);
    }
    gateway->held = nullptr;
}

/* Each pair of ranks is a flow of the circuit, and so are the pauses of all ranks together. */
static const uint64_t PAUSES_FLOW = UINT64_MAX;

static uint64_t flow_of_pair(uint32_t from, uint32_t to)
{
    return (uint64_t)from << 32 | to;
}

static struct packet *make_packet(const struct circuit *circuit, uint64_t flow, enum kind kind,
                                  uint32_t rank, size_t size)
{
    struct packet *packet =
        circuit_packet(circuit, flow, sizeof(uint32_t) * (GATEWAY_FIELDS - CIRCUIT_FIELDS) + size);

    packet_set_field(packet, FIELD_KIND, kind);
    packet_set_field(packet, FIELD_RANK, rank);
    return packet;
}

static void note_paused(struct gateway *gateway, uint32_t rank, bool paused)
{
    gateway->paused[rank] = paused;
    if (!paused)
        release_held_ports(gateway);
}

static void announce_paused(struct gateway *gateway, uint32_t rank, bool paused)
{
    if (gateway->paused[rank] == paused)
        return;
    note_paused(gateway, rank, paused);
    for (unsigned site = 0; site < gateway->site_count; site++)
        if (site != gateway->self)
            circuit_send(gateway->circuits[site], PAUSES_FLOW,
                         make_packet(gateway->circuits[site], PAUSES_FLOW, paused ? PAUSE : RESUME,
                                     rank, 0));
}

static void hand_to_rank(struct gateway *gateway, uint32_t rank, struct packet *packet)
{
    struct port *port = gateway->ports[rank];

    if (!port)
        return;
    packet_append(packet, PACKET_FIELD_OFFSET(GATEWAY_FIELDS), port->socket->output);
    if (evbuffer_get_length(port->socket->output)
        > (gateway->unread > UNREAD_TOTAL ? UNREAD_WHEN_CROWDED : RANK_UNREAD_MAX))
        announce_paused(gateway, rank, true);
}

static void delivered(void *context, struct packet *packet)
{
    struct gateway *gateway = context;

    if (packet->size < PACKET_FIELD_OFFSET(GATEWAY_FIELDS))
        return;
    uint32_t kind = packet_field(packet, FIELD_KIND), rank = packet_field(packet, FIELD_RANK);
    if (rank >= gateway->rank_count)
        return;
    if (kind == MESSAGE)
        hand_to_rank(gateway, rank, packet);
    else
        note_paused(gateway, rank, kind == PAUSE);
}

static void count_unread(struct evbuffer *, const struct evbuffer_cb_info *change, void *context)
{
    struct gateway *gateway = context;

    gateway->unread += change->n_added - change->n_deleted;
}

static void free_port(struct port *port)
{
    struct gateway *gateway = port->gateway;

    if (port->held)
        LL_DELETE2(gateway->held, port, next_held);
    gateway->unread -= evbuffer_get_length(port->socket->output);
    gateway->ports[port->rank] = nullptr;
    channel_destroy(port->socket);
    packet_release(port->next);
    free(port);
}

static void close_port(void *context)
{
    struct port *port = context;

    announce_paused(port->gateway, port->rank, false);
    free_port(port);
}

/* Returns false if no header has come, or one that no rank's library would send. */
static bool begin_frame(struct port *port)
{
    struct gateway *gateway = port->gateway;
    struct rank_frame frame;

    if (evbuffer_copyout(port->socket->input, &frame, sizeof frame) != sizeof frame)
        return false;
    if (frame.length > RANK_FRAME_MAX || frame.peer >= port->world_size) {
        channel_fail(port->socket, "a malformed frame");
        return false;
    }
    evbuffer_drain(port->socket->input, sizeof frame);
    uint32_t to = port->world_first + frame.peer;
    port->next = make_packet(gateway->circuits[gateway->site_of[to]], flow_of_pair(port->rank, to),
                             MESSAGE, to, sizeof frame + frame.length);
    unsigned char *body = port->next->bytes + PACKET_FIELD_OFFSET(GATEWAY_FIELDS);
    frame.peer = port->rank - port->world_first;
    memcpy(body, &frame, sizeof frame);
    channel_aim(port->socket, body + sizeof frame, frame.length);
    return true;
}

/* Returns false if the frame must wait. */
static bool forward_frame(struct port *port)
{
    struct gateway *gateway = port->gateway;
    struct packet *packet = port->next;
    uint32_t to = packet_field(packet, FIELD_RANK), site = gateway->site_of[to];
    uint64_t flow = flow_of_pair(port->rank, to);

    if (gateway->paused[to] || !circuit_has_room(gateway->circuits[site], flow, packet->size))
        return false;
    port->next = nullptr;
    if (site != gateway->self) {
        circuit_send(gateway->circuits[site], flow, packet);
        return true;
    }
    hand_to_rank(gateway, to, packet);
    packet_release(packet);
    return true;
}

static void port_readable(void *context)
{
    struct port *port = context;

    while (!port->held && (port->next || begin_frame(port)) && channel_fill(port->socket)) {
        port->held = !forward_frame(port);
        if (port->held)
            LL_PREPEND2(port->gateway->held, port, next_held);
    }
    if (port->socket->input_ended && !port->held)
        close_port(port);
}

static void port_writable(void *context)
{
    struct port *port = context;

    announce_paused(port->gateway, port->rank, false);
}

void gateway_add_rank(struct gateway *gateway, struct channel *socket, uint32_t rank,
                      uint32_t world_first, uint32_t world_size)
{
    static const struct channel_handlers handlers = {port_readable, port_writable, close_port};
    struct port *port = xcalloc(1, sizeof *port);

    *port = (struct port){gateway, socket, rank, world_first, world_size, nullptr, false, nullptr};
    gateway->ports[rank] = port;
    evbuffer_add_cb(socket->output, count_unread, gateway);
    channel_watch(socket, &handlers, port);
}

static void arrived(void *context, unsigned from, struct packet *packet)
{
    struct gateway *gateway = context;

    if (from < gateway->site_count)
        circuit_receive(gateway->circuits[from], packet);
}

static void rerouted(void *context, unsigned member)
{
    struct gateway *gateway = context;

    if (member < gateway->site_count)
        circuit_resend(gateway->circuits[member]);
}

unsigned gateway_stalled_seconds(const struct gateway *gateway, unsigned site)
{
    return circuit_stalled_seconds(gateway->circuits[site]);
}

struct gateway *gateway_create(struct event_base *loop, struct overlay *overlay, unsigned self,
                               unsigned site_count, const uint32_t *site_of, uint32_t rank_count)
{
    static const struct overlay_traffic traffic = {arrived, rerouted};
    static const struct circuit_handlers handlers = {delivered, release_held_ports};
    struct gateway *gateway = xcalloc(1, sizeof *gateway);
    size_t share = WINDOW_TOTAL / MAX(site_count - 1, 1);

    *gateway = (struct gateway){
        .overlay = overlay,
        .self = self,
        .site_count = site_count,
        .site_of = site_of,
        .rank_count = rank_count,
        .circuits = xcalloc(site_count, sizeof(struct circuit *)),
        .ports = xcalloc(rank_count, sizeof(struct port *)),
        .paused = xcalloc(rank_count, sizeof(bool)),
    };
    for (unsigned site = 0; site < site_count; site++)
        gateway->circuits[site] = circuit_create(
            loop, overlay, site, MAX(MIN(share, WINDOW_MAX), WINDOW_MIN), &handlers, gateway);
    overlay_carry(overlay, &traffic, gateway);
    return gateway;
}

void gateway_destroy(struct gateway *gateway)
{
    if (!gateway)
        return;
    overlay_carry(gateway->overlay, nullptr, nullptr);
    for (uint32_t rank = 0; rank < gateway->rank_count; rank++)
        if (gateway->ports[rank])
            free_port(gateway->ports[rank]);
    for (unsigned site = 0; site < gateway->site_count; site++)
        circuit_destroy(gateway->circuits[site]);
    free(gateway->circuits);
    free(gateway->ports);
    free(gateway->paused);
    free(gateway);
}
