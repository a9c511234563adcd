#include "transport/overlay/overlay.h"

#include "common/util/memory.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

/* A broadcast's frame number is its origin, and a routed packet's its destination. */
enum { BEAT_INCARNATION, BEAT_SAID, BEAT_PULSE, BEAT_FIELDS };
enum { FIELD_INCARNATION, FIELD_SEQUENCE, FIELD_SUBJECT, BROADCAST_FIELDS };
/* The upper half of FIELD_HOPS holds the packet's label. */
enum { FIELD_SOURCE, FIELD_HOPS };
enum { LABEL_BITS = 16, MEMBER_BITS = 24 };
enum subject { ABOUT_JOB, ABOUT_LINKS };

/* Past this, a relay drops packets; their senders repeat them. */
enum { RELAY_BACKLOG_MAX = 96 << 20, URGENT_BACKLOG_MAX = 64 << 10 };
/* Multiplied by the number of members. An announcement of links goes to everyone, so in a large job
 * each one must cover many changes. */
static const double ANNOUNCE_DELAY_SECONDS = 0.005;

struct overlay_member {
    struct link *link;
    uint32_t incarnation;
    struct packet_queue said; /* all its broadcasts so far */
    uint32_t said_by_last_tick, said_by_this_tick;
    uint32_t pulse; /* it adds one every second, and beats spread the highest known */
    unsigned silence, lag;
    uint32_t said_by_rumour; /* the most broadcasts of it that any beat has counted */
    int first_hop;
    struct overlay_detour detour;
    bool path_is_noted;
};

struct overlay {
    unsigned self, count;
    struct overlay_member *members;
    struct topology *topology;
    struct link_policy policy;
    const struct overlay_handlers *handlers;
    const struct overlay_traffic *traffic;
    void *context, *traffic_context;
    struct task *ticker, *announcer, *router;
};

static void find_routes(struct overlay *overlay, int lossy_hop)
{
    int *first_hop = xcalloc(overlay->count, sizeof *first_hop);

    topology_find_routes(overlay->topology, overlay->self, first_hop);
    for (unsigned i = 0; i < overlay->count; i++) {
        bool changed = first_hop[i] != overlay->members[i].first_hop || first_hop[i] == lossy_hop;
        if (changed)
            overlay_withdraw(overlay, i);
        overlay->members[i].first_hop = first_hop[i];
        overlay->members[i].path_is_noted = false;
        if (changed && first_hop[i] != TOPOLOGY_NO_PATH && overlay->traffic)
            overlay->traffic->rerouted(overlay->traffic_context, i);
    }
    free(first_hop);
}

static void update_routes(void *context)
{
    find_routes(context, TOPOLOGY_NO_PATH);
}

static void learn_links(struct overlay *overlay, unsigned origin, const struct packet *packet)
{
    if (origin == overlay->self
        || packet->size != PACKET_FIELD_OFFSET(BROADCAST_FIELDS + (size_t)overlay->count))
        return;
    for (unsigned i = 0; i < overlay->count; i++)
        topology_set(overlay->topology, origin, i,
                     packet_field(packet, BROADCAST_FIELDS + (size_t)i));
    task_soon(overlay->router);
}

/* Forward a broadcast, except to the origin's neighbours, which get it from the origin. If our view
 * of the origin's links is wrong, beats repair the loss. */
static void pass_on(struct overlay *overlay, unsigned origin, unsigned sender,
                    struct packet *packet)
{
    for (unsigned i = 0; i < overlay->count; i++)
        if (i != origin && i != sender && i != overlay->self
            && (origin == overlay->self || !topology_is_linked(overlay->topology, origin, i)))
            link_send(overlay->members[i].link, packet);
}

/* Returns whether `incarnation` is the member's present one. */
static bool learn_incarnation(struct overlay *overlay, size_t index, uint32_t incarnation)
{
    struct overlay_member *member = &overlay->members[index];

    if (incarnation > member->incarnation && index != overlay->self) {
        member->incarnation = incarnation;
        packet_queue_clear(&member->said);
        member->said_by_last_tick = member->said_by_this_tick = member->pulse = 0;
        member->said_by_rumour = 0;
    }
    return incarnation == member->incarnation;
}

static void accept_broadcast(struct overlay *overlay, unsigned sender, struct packet *packet)
{
    const size_t offset = PACKET_FIELD_OFFSET(BROADCAST_FIELDS);
    unsigned origin = packet_frame(packet).number;

    if (origin >= overlay->count || packet->size < offset
        || !learn_incarnation(overlay, origin, packet_field(packet, FIELD_INCARNATION))
        || packet_field(packet, FIELD_SEQUENCE) != overlay->members[origin].said.count)
        return;
    const char *data = (const char *)packet->bytes + offset;
    packet_queue_push(&overlay->members[origin].said, packet);
    overlay->members[origin].silence = overlay->members[origin].lag = 0;
    if (packet_field(packet, FIELD_SUBJECT) == ABOUT_LINKS) {
        learn_links(overlay, origin, packet);
        pass_on(overlay, origin, sender, packet);
        return;
    }
    pass_on(overlay, origin, sender, packet);
    overlay->handlers->heard(overlay->context, origin, data, packet->size - offset);
}

static void broadcast(struct overlay *overlay, enum subject subject, const char *data, size_t size)
{
    struct packet *packet = packet_create((struct frame){
        LINK_BROADCAST, overlay->self, (uint32_t)(sizeof(uint32_t) * BROADCAST_FIELDS + size)});

    packet_set_field(packet, FIELD_SEQUENCE, (uint32_t)overlay->members[overlay->self].said.count);
    packet_set_field(packet, FIELD_INCARNATION, overlay->members[overlay->self].incarnation);
    packet_set_field(packet, FIELD_SUBJECT, subject);
    memcpy(packet->bytes + PACKET_FIELD_OFFSET(BROADCAST_FIELDS), data, size);
    accept_broadcast(overlay, overlay->self, packet);
    packet_release(packet);
}

void overlay_broadcast(struct overlay *overlay, const char *data, size_t size)
{
    broadcast(overlay, ABOUT_JOB, data, size);
}

static void announce_links(void *context)
{
    struct overlay *overlay = context;
    uint32_t *round_trips = xcalloc(overlay->count, sizeof *round_trips);

    for (unsigned i = 0; i < overlay->count; i++)
        round_trips[i] = htonl(topology_round_trip(overlay->topology, overlay->self, i));
    broadcast(overlay, ABOUT_LINKS, (const char *)round_trips,
              overlay->count * sizeof *round_trips);
    free(round_trips);
}

static void repeat_broadcasts(const struct overlay_member *origin, size_t from, struct link *link)
{
    for (size_t i = from; i < origin->said.count; i++)
        link_send(link, packet_queue_at(&origin->said, i));
}

/* For each member: how many of its broadcasts we have, and its pulse. A greeting, which is the
 * first beat on a link, asks for whatever we lack at once. */
static struct packet *make_beat(const struct overlay *overlay, bool greeting)
{
    struct packet *beat = packet_create((struct frame){
        LINK_BEAT, greeting, (uint32_t)(BEAT_FIELDS * sizeof(uint32_t) * overlay->count)});

    for (size_t i = 0; i < overlay->count; i++) {
        packet_set_field(beat, BEAT_FIELDS * i + BEAT_INCARNATION, overlay->members[i].incarnation);
        packet_set_field(beat, BEAT_FIELDS * i + BEAT_SAID,
                         (uint32_t)overlay->members[i].said.count);
        packet_set_field(beat, BEAT_FIELDS * i + BEAT_PULSE, overlay->members[i].pulse);
    }
    return beat;
}

static void accept_beat(struct overlay *overlay, unsigned peer, const struct packet *beat)
{
    struct link *link = overlay->members[peer].link;

    if (beat->size != PACKET_FIELD_OFFSET(BEAT_FIELDS * (size_t)overlay->count))
        return;
    /* While the link is backed up, what the peer lacks may still be in its queue. */
    bool may_repeat = link_urgent_backlog(link) < URGENT_BACKLOG_MAX;
    for (size_t i = 0; i < overlay->count; i++) {
        struct overlay_member *member = &overlay->members[i];
        bool current =
            learn_incarnation(overlay, i, packet_field(beat, BEAT_FIELDS * i + BEAT_INCARNATION));
        uint32_t has = current ? packet_field(beat, BEAT_FIELDS * i + BEAT_SAID) : 0;
        uint32_t pulse = current ? packet_field(beat, BEAT_FIELDS * i + BEAT_PULSE) : 0;
        member->said_by_rumour = MAX(member->said_by_rumour, has);
        if (pulse > member->pulse) {
            member->pulse = pulse;
            member->silence = 0;
        }
        /* Except for a greeting, repeat only if the peer lacks a broadcast that is over a second
         * old. Newer ones are most likely on their way. */
        if (packet_frame(beat).number || (may_repeat && has < member->said_by_last_tick))
            repeat_broadcasts(member, has, link);
    }
}

static uint64_t flow_of_ends(unsigned from, unsigned to)
{
    return ((uint64_t)from << MEMBER_BITS | to) << LABEL_BITS;
}

uint16_t overlay_packet_label(const struct packet *packet)
{
    return (uint16_t)(packet_field(packet, FIELD_HOPS) >> LABEL_BITS);
}

static void route_by(const struct overlay *overlay, int hop, struct packet *packet)
{
    uint64_t ends = flow_of_ends(packet_field(packet, FIELD_SOURCE), packet_frame(packet).number);

    link_route(overlay->members[hop].link, ends | overlay_packet_label(packet), packet);
}

static void accept_routed(struct overlay *overlay, struct packet *packet)
{
    unsigned to = packet_frame(packet).number;

    if (to >= overlay->count || packet->size < PACKET_FIELD_OFFSET(OVERLAY_FIELDS))
        return;
    uint32_t from = packet_field(packet, FIELD_SOURCE), hops = packet_field(packet, FIELD_HOPS);
    int hop = overlay->members[to].first_hop;
    if (from >= overlay->count)
        return;
    overlay->members[from].silence = 0;
    if (to == overlay->self && overlay->traffic) {
        overlay->traffic->arrived(overlay->traffic_context, from, packet);
    } else if (hop != TOPOLOGY_NO_PATH && (uint16_t)hops < overlay->count
               && link_backlog(overlay->members[hop].link) < RELAY_BACKLOG_MAX) {
        packet_set_field(packet, FIELD_HOPS, hops + 1);
        route_by(overlay, hop, packet);
    }
}

static void link_received(void *context, unsigned peer, struct packet *packet)
{
    struct overlay *overlay = context;
    uint32_t type = packet_frame(packet).type;

    overlay->members[peer].silence = 0;
    if (type == LINK_ROUTED)
        accept_routed(overlay, packet);
    else if (type == LINK_BROADCAST)
        accept_broadcast(overlay, peer, packet);
    else if (type == LINK_BEAT)
        accept_beat(overlay, peer, packet);
}

static void greet(struct overlay *overlay, struct link *link, bool first_time)
{
    struct packet *greeting = make_beat(overlay, true);

    link_send(link, greeting);
    packet_release(greeting);
    /* Waiting for the peer's greeting would delay the start of every job by one trip across the
     * WAN. */
    for (unsigned i = 0; first_time && i < overlay->count; i++)
        repeat_broadcasts(&overlay->members[i], 0, link);
}

static void link_changed(void *context, unsigned peer, bool lost)
{
    struct overlay *overlay = context;
    struct overlay_member *member = &overlay->members[peer];
    bool linked = link_is_usable(member->link);
    bool flipped = linked != topology_is_linked(overlay->topology, overlay->self, peer);

    if (flipped)
        topology_set(overlay->topology, overlay->self, peer,
                     linked ? MAX(link_round_trip(member->link), TOPOLOGY_UNMEASURED)
                            : TOPOLOGY_UNLINKED);
    if (linked && (flipped || lost))
        greet(overlay, member->link, member->pulse == 0);
    if (flipped && !task_is_pending(overlay->announcer))
        task_after(overlay->announcer, ANNOUNCE_DELAY_SECONDS * overlay->count);
    if (flipped || lost)
        find_routes(overlay, lost ? (int)peer : TOPOLOGY_NO_PATH);
    if (overlay->handlers->link_changed)
        overlay->handlers->link_changed(overlay->context, peer);
}

/* Every member must route by the same figures, so a new one counts only with its announcement. A
 * small change is not worth one. */
static void review_round_trip(struct overlay *overlay, unsigned peer)
{
    uint32_t known = topology_round_trip(overlay->topology, overlay->self, peer);
    uint32_t measured = link_round_trip(overlay->members[peer].link);
    uint32_t change = MAX(known, measured) - MIN(known, measured);

    if (known == TOPOLOGY_UNLINKED || measured <= TOPOLOGY_UNMEASURED
        || (known != TOPOLOGY_UNMEASURED && change < MAX(known / 4, TOPOLOGY_RELAY_US / 2)))
        return;
    topology_set(overlay->topology, overlay->self, peer, measured);
    task_soon(overlay->announcer);
    task_soon(overlay->router);
}

static void tick(void *context)
{
    struct overlay *overlay = context;

    task_after(overlay->ticker, 1);
    overlay->members[overlay->self].pulse++;
    struct packet *beat = make_beat(overlay, false);
    for (unsigned i = 0; i < overlay->count; i++) {
        struct overlay_member *member = &overlay->members[i];
        member->said_by_last_tick = member->said_by_this_tick;
        member->said_by_this_tick = (uint32_t)member->said.count;
        if (i == overlay->self)
            continue;
        member->silence++;
        if (member->said_by_rumour <= member->said.count)
            member->lag = 0;
        else if (member->silence < OVERLAY_LAG_NOISE)
            member->lag++;
        link_tick(member->link);
        if (MAX(i, overlay->self) < overlay->count - 1)
            review_round_trip(overlay, i);
        if (link_urgent_backlog(member->link) < RELAY_BACKLOG_MAX)
            link_send(member->link, beat);
    }
    packet_release(beat);
    overlay->handlers->tick(overlay->context);
}

struct overlay *overlay_create(struct event_base *loop, unsigned self, unsigned member_count,
                               uint32_t incarnation, const struct overlay_handlers *handlers,
                               void *context)
{
    static const struct link_handlers link_handlers = {link_received, link_changed};
    struct overlay *overlay = xcalloc(1, sizeof *overlay);

    *overlay = (struct overlay){
        .self = self,
        .count = member_count,
        .members = xcalloc(member_count, sizeof(struct overlay_member)),
        .topology = topology_create(member_count),
        .policy = {.pacers = pacer_group_create(), .may_compress = true},
        .handlers = handlers,
        .context = context,
        .ticker = task_create(loop, tick, overlay),
        .announcer = task_create(loop, announce_links, overlay),
        .router = task_create(loop, update_routes, overlay),
    };
    for (unsigned i = 0; i < member_count; i++) {
        overlay->members[i].link = link_create(loop, i, &overlay->policy, &link_handlers, overlay);
        overlay->members[i].first_hop = TOPOLOGY_NO_PATH;
    }
    overlay->members[self].incarnation = incarnation;
    task_after(overlay->ticker, 1);
    return overlay;
}

void overlay_destroy(struct overlay *overlay)
{
    if (!overlay)
        return;
    for (unsigned i = 0; i < overlay->count; i++) {
        link_destroy(overlay->members[i].link);
        packet_queue_clear(&overlay->members[i].said);
        free(overlay->members[i].detour.through);
    }
    task_destroy(overlay->ticker);
    task_destroy(overlay->announcer);
    task_destroy(overlay->router);
    pacer_group_destroy(overlay->policy.pacers);
    topology_destroy(overlay->topology);
    free(overlay->members);
    free(overlay);
}

struct link *overlay_link(struct overlay *overlay, unsigned peer)
{
    return overlay->members[peer].link;
}

unsigned overlay_silence(const struct overlay *overlay, unsigned member)
{
    return overlay->members[member].silence;
}

unsigned overlay_lag(const struct overlay *overlay, unsigned member)
{
    return overlay->members[member].lag;
}

const struct topology *overlay_topology(const struct overlay *overlay)
{
    return overlay->topology;
}

bool overlay_has_heard_from(const struct overlay *overlay, unsigned member)
{
    return overlay->members[member].incarnation != 0;
}

bool overlay_others_are_connected(const struct overlay *overlay, unsigned from, unsigned to)
{
    int *first_hop = xcalloc(overlay->count, sizeof *first_hop);

    topology_find_paths(overlay->topology, from, overlay->count - 1, first_hop);
    bool connected = first_hop[to] != TOPOLOGY_NO_PATH;
    free(first_hop);
    return connected;
}

unsigned overlay_round_trip(const struct overlay *overlay)
{
    unsigned longest = 0;

    for (unsigned i = 0; i < overlay->count; i++) {
        unsigned round_trip = link_round_trip(overlay->members[i].link);
        longest = round_trip > longest ? round_trip : longest;
    }
    return longest;
}

void overlay_set_cap(struct overlay *overlay, struct rate_cap *cap)
{
    for (unsigned i = 0; i < overlay->count; i++)
        link_set_cap(overlay->members[i].link, cap);
}

void overlay_set_compression(struct overlay *overlay, bool allowed)
{
    overlay->policy.may_compress = allowed;
}

void overlay_carry(struct overlay *overlay, const struct overlay_traffic *traffic, void *context)
{
    overlay->traffic = traffic;
    overlay->traffic_context = context;
}

struct packet *overlay_packet(const struct overlay *overlay, unsigned to, uint16_t label,
                              size_t size)
{
    struct packet *packet = packet_create(
        (struct frame){LINK_ROUTED, to, (uint32_t)(sizeof(uint32_t) * OVERLAY_FIELDS + size)});

    packet_set_field(packet, FIELD_SOURCE, overlay->self);
    packet_set_field(packet, FIELD_HOPS, (uint32_t)label << LABEL_BITS);
    return packet;
}

static void note_path(struct overlay *overlay, unsigned to)
{
    struct overlay_member *member = &overlay->members[to];
    int *first_hop = xcalloc(overlay->count, sizeof *first_hop);

    if (!member->detour.through)
        member->detour.through = xcalloc(overlay->count, sizeof(bool));
    for (int hop = member->first_hop; hop != TOPOLOGY_NO_PATH && hop != (int)to;
         hop = first_hop[to]) {
        member->detour.through[hop] = true;
        topology_find_routes(overlay->topology, (unsigned)hop, first_hop);
    }
    member->path_is_noted = true;
    free(first_hop);
}

void overlay_send(struct overlay *overlay, struct packet *packet)
{
    unsigned to = packet_frame(packet).number;
    struct overlay_member *member = &overlay->members[to];

    if (member->first_hop == TOPOLOGY_NO_PATH)
        return;
    if (member->first_hop != (int)to) {
        member->detour.bytes += packet->size;
        if (!member->path_is_noted)
            note_path(overlay, to);
    }
    route_by(overlay, member->first_hop, packet);
}

void overlay_withdraw(struct overlay *overlay, unsigned to)
{
    int hop = overlay->members[to].first_hop;

    if (hop != TOPOLOGY_NO_PATH)
        link_withdraw(overlay->members[hop].link, UINT64_MAX << LABEL_BITS,
                      flow_of_ends(overlay->self, to));
}

struct overlay_route overlay_route(const struct overlay *overlay, unsigned to)
{
    int hop = overlay->members[to].first_hop;

    if (hop == TOPOLOGY_NO_PATH)
        return (struct overlay_route){};
    const struct link *link = overlay->members[hop].link;
    return (struct overlay_route){hop == (int)to, link_delivered(link)};
}

const struct overlay_detour *overlay_detour(const struct overlay *overlay, unsigned to)
{
    return &overlay->members[to].detour;
}
