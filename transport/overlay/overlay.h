/* The network of one job. Its members are the sites, numbered from 0, and last the coordinator.
 * Over whatever links exist it offers broadcasts that reach everyone once and in each sender's
 * order, packets that follow a shortest path, and a measure of how long each member has been
 * silent. */
#ifndef TRANSPORT_OVERLAY_OVERLAY_H
#define TRANSPORT_OVERLAY_OVERLAY_H

#include "transport/overlay/link.h"
#include "transport/overlay/topology.h"

struct overlay_handlers {
    /* A broadcast, our own included. */
    void (*heard)(void *context, unsigned origin, const char *data, size_t size);
    /* Once a second. */
    task_function *tick;
    /* The streams of a link changed, or it wants more. May be nullptr. */
    void (*link_changed)(void *context, unsigned peer);
};

/* A process that takes the place of an earlier one has a higher `incarnation`, which is never 0.
 * Its broadcasts then replace the earlier one's for members that have not yet heard the earlier
 * ones. */
struct overlay *overlay_create(struct event_base *loop, unsigned self, unsigned member_count,
                               uint32_t incarnation, const struct overlay_handlers *handlers,
                               void *context);

/* Accepts nullptr. */
void overlay_destroy(struct overlay *overlay);

/* The link to another member, to give streams to. */
struct link *overlay_link(struct overlay *overlay, unsigned peer);

/* Calls our own `heard` handler before it returns. */
void overlay_broadcast(struct overlay *overlay, const char *data, size_t size);

/* Whole seconds since any sign of life from `member`, by any path. Time in which this process did
 * not run, as on a sleeping laptop, does not count. */
unsigned overlay_silence(const struct overlay *overlay, unsigned member);

/* Whole seconds for which beats have told of a broadcast of `member` that we lack, while it was
 * heard and none of its broadcasts came. Beats are short, so this grows on a path that drops long
 * packets. An ordinary break can add up to OVERLAY_LAG_NOISE. */
unsigned overlay_lag(const struct overlay *overlay, unsigned member);
enum { OVERLAY_LAG_NOISE = 6 };

bool overlay_has_heard_from(const struct overlay *overlay, unsigned member);

const struct topology *overlay_topology(const struct overlay *overlay);

/* Whether two sites have a path that does not pass through the coordinator. */
bool overlay_others_are_connected(const struct overlay *overlay, unsigned from, unsigned to);

/* The longest round trip among our own links, in microseconds. */
unsigned overlay_round_trip(const struct overlay *overlay);

/* Count what all our links send, relayed packets included, against `cap`. It must outlive the
 * overlay. */
void overlay_set_cap(struct overlay *overlay, struct rate_cap *cap);

/* Whether our links may compress what they send. At first they may. */
void overlay_set_compression(struct overlay *overlay, bool allowed);

/* Routed packets. Their first fields are the overlay's, and the sender's start at OVERLAY_FIELDS.
 */

enum { OVERLAY_FIELDS = 2 };

struct overlay_traffic {
    /* The packet is borrowed, and has at least the overlay's fields. */
    void (*arrived)(void *context, unsigned from, struct packet *packet);
    /* Packets that were sent to this member may have been lost, or can now be sent. */
    void (*rerouted)(void *context, unsigned member);
};

/* Set the handlers for routed packets that are addressed to us. With nullptr, those are dropped. */
void overlay_carry(struct overlay *overlay, const struct overlay_traffic *traffic, void *context);

/* A packet for `to`, with room for `size` bytes after the overlay's fields. On each link, packets
 * take turns with those of other ends or another `label`. */
struct packet *overlay_packet(const struct overlay *overlay, unsigned to, uint16_t label,
                              size_t size);
uint16_t overlay_packet_label(const struct packet *packet);

/* Best effort. The caller keeps its reference. */
void overlay_send(struct overlay *overlay, struct packet *packet);

/* Drop our own packets for `to` that still wait for a link. */
void overlay_withdraw(struct overlay *overlay, unsigned to);

/* Of the first link on the way to a member; all zeros if there is none. */
struct overlay_route {
    bool is_direct;
    uint64_t delivered; /* link_delivered() */
};
struct overlay_route overlay_route(const struct overlay *overlay, unsigned to);

/* What we have sent to a member by way of others. `through` says, by member, which ones relayed it;
 * it is nullptr while `bytes` is 0. */
struct overlay_detour {
    uint64_t bytes;
    bool *through;
};
const struct overlay_detour *overlay_detour(const struct overlay *overlay, unsigned to);

#endif
