/* The streams between two neighbours of the overlay: a trunk (common/io/trunk.h) that carries
 * packets. Routed packets may overtake each other, and a short packet may arrive twice. When the
 * streams break, what they held is lost. The layers above put all that right. */
#ifndef TRANSPORT_OVERLAY_LINK_H
#define TRANSPORT_OVERLAY_LINK_H

#include "common/io/pacer.h"
#include "transport/overlay/packet.h"

/* 1 and 2 were used by release 0.1.0, and are ignored. */
enum link_frame {
    LINK_BEAT = 3,
    LINK_BROADCAST,
    LINK_ROUTED,
    LINK_SLICE,
    LINK_PACKED,
    LINK_UNPACKS
};

struct link_handlers {
    /* The packet is borrowed. */
    void (*received)(void *context, unsigned peer, struct packet *packet);
    /* A stream was added or is wanted, the link became usable or, if `lost`, its streams broke. */
    void (*changed)(void *context, unsigned peer, bool lost);
};

/* What the links of one member have in common. */
struct link_policy {
    struct pacer_group *pacers;
    bool may_compress;
};

/* `policy` and `handlers` must outlive it. */
struct link *link_create(struct event_base *loop, unsigned peer, struct link_policy *policy,
                         const struct link_handlers *handlers, void *context);

/* Accepts nullptr. */
void link_destroy(struct link *link);

/* `cap` must outlive the link. */
void link_set_cap(struct link *link, struct rate_cap *cap);

/* Take a TCP stream. All are dropped after a few silent seconds, or when one is stuck. */
void link_add_stream(struct link *link, struct channel *stream);

/* Take a stream of a connection that carries other traffic too, in place of any others. That
 * traffic may delay it for long, so it is never dropped for silence; the connection's owner must
 * detect a break. */
void link_replace_streams(struct link *link, struct channel *stream);

size_t link_stream_count(const struct link *link);

/* How many streams either end could use. */
size_t link_wanted_streams(const struct link *link);

/* Whether it has a stream, and is not suspected of dropping long packets. */
bool link_is_usable(const struct link *link);

/* The least recent round trip, in microseconds; 0 if unknown. */
unsigned link_round_trip(const struct link *link);

/* Of what this end has sent. */
struct link_figures {
    unsigned round_trip_us;
    unsigned streams;    /* the most that it has had */
    uint64_t rate;       /* bytes a second; 0 until the link or the cap has been the limit */
    uint64_t bytes;      /* of routed packets */
    uint64_t wire_bytes; /* the same, after compression */
};
struct link_figures link_figures(const struct link *link);

/* Send a beat or a broadcast, in order and ahead of all routed packets. It is dropped if there is
 * no stream. The caller keeps its reference. */
void link_send(struct link *link, struct packet *packet);

/* The same for a routed packet, which takes turns with those of other flows. */
void link_route(struct link *link, uint64_t flow, struct packet *packet);

/* Drop the waiting packets of each flow for which `flow & mask` equals `value`. */
void link_withdraw(struct link *link, uint64_t mask, uint64_t value);

/* Bytes that wait: of routed packets, and of the others. */
size_t link_backlog(const struct link *link);
size_t link_urgent_backlog(const struct link *link);

/* Bytes of long packets that are known to have crossed. */
uint64_t link_delivered(const struct link *link);

/* Call once a second. */
void link_tick(struct link *link);

#endif
