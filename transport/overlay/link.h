/* The streams between two neighbours of the overlay. Packets may overtake each other, and those in
 * a stream that breaks are lost: the layers above put that right. */
#ifndef TRANSPORT_OVERLAY_LINK_H
#define TRANSPORT_OVERLAY_LINK_H

#include "transport/overlay/packet.h"

enum link_frame { LINK_TICK = 1, LINK_WIDEN, LINK_BEAT, LINK_BROADCAST, LINK_ROUTED };

struct link_handlers {
    /* The packet is borrowed. */
    void (*received)(void *context, unsigned peer, struct packet *packet);
    /* A stream was added or, if `lost`, broke. */
    void (*changed)(void *context, unsigned peer, bool lost);
};

/* `handlers` must outlive it. */
struct link *link_create(struct event_base *loop, unsigned peer,
                         const struct link_handlers *handlers, void *context);

/* Accepts NULL. */
void link_destroy(struct link *link);

/* Take a TCP stream, which is dropped after three silent seconds. */
void link_add_stream(struct link *link, struct channel *stream);

/* Take a stream of a connection that carries other traffic too, in place of any others. That
 * traffic may delay it for long, so it is never dropped for silence; the connection's owner must
 * detect a break. */
void link_replace_streams(struct link *link, struct channel *stream);

size_t link_stream_count(const struct link *link);

/* Whether either end has had more to send than one stream could take. */
bool link_wants_streams(const struct link *link);

/* The round-trip time, in microseconds; 0 if unknown. */
unsigned link_round_trip(const struct link *link);

/* Send, or drop if there is no stream. The caller keeps its reference. */
void link_send(struct link *link, struct packet *packet);

/* Bytes that wait for a stream. */
size_t link_backlog(const struct link *link);

/* Call once a second. */
void link_tick(struct link *link);

#endif
