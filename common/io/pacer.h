/* How much a sender may have on its way to one peer, and how fast it may let that go.
 *
 * TCP fills the queue of the narrowest link, where every short message then waits. A pacer finds
 * that link's rate from the delay of what was sent, and keeps the queue to about a tenth of a
 * round trip. Loss is left to TCP. It does no I/O, and is told the time, in seconds. */
#ifndef COMMON_IO_PACER_H
#define COMMON_IO_PACER_H

#include <stddef.h>

/* The pacers of one host's paths. They find the rate of the uplink that they have in common, and
 * divide it among those that are sending. It must outlive them. */
struct pacer_group *pacer_group_create(void);
void pacer_group_destroy(struct pacer_group *group);

/* `group` may be nullptr. */
struct pacer *pacer_create(struct pacer_group *group);

/* Accepts nullptr. */
void pacer_destroy(struct pacer *pacer);

/* The size of the piece that may be sent now. If that is 0, ask again after `*wait` seconds or,
 * if that is 0 too, after the next pacer_delivered(). */
size_t pacer_allowance(struct pacer *pacer, double now, double *wait);

/* Whether the next piece follows a pause that emptied the queue: the time for a probe. */
bool pacer_has_paused(const struct pacer *pacer);

void pacer_sent(struct pacer *pacer, double now, size_t bytes);

/* What the peer says of one piece. */
struct pacer_echo {
    size_t bytes; /* as given to pacer_sent(); 0 for a probe that only measures the round trip */
    double sent_at;
    double arrived_at; /* by any clock that keeps its pace, such as the peer's */
    /* How long TCP finds packets to be queued, or INFINITY if that is unknown. Any more delay than
     * that comes from a busy host, and is no reason to slow down. */
    double tcp_queue;
};
void pacer_delivered(struct pacer *pacer, double now, struct pacer_echo echo);

/* Nothing that is on its way will be delivered, as when the connection broke. */
void pacer_forget(struct pacer *pacer);

/* The least recent round trip; 0 if unknown. */
double pacer_round_trip(const struct pacer *pacer);

/* The bytes a second at which the path was last found full; 0 if it never was. */
double pacer_found_rate(const struct pacer *pacer);

/* The bytes a second that it allows at present. */
double pacer_allowed_rate(const struct pacer *pacer, double now);

/* Whether other traffic keeps the queue full. Giving way would then starve the sender, so the pacer
 * stands back, and the sender must compete fairly: with PACER_CONTENDERS TCP connections at
 * most. */
enum { PACER_CONTENDERS = 3 };
bool pacer_is_contending(const struct pacer *pacer);

/* Whether a peer is known to be so near that a queue costs little, and pacing would cost more. */
bool pacer_is_needless(double round_trip);

/* A limit that several senders share. All zeros is no limit. */
struct rate_cap {
    double bytes_per_second, booked_until;
};

/* Book bytes that were just sent. Returns when that sender may send again, so senders take turns.
 */
double rate_cap_book(struct rate_cap *cap, double now, size_t bytes);

/* `size`, or less if that would be a long burst. */
size_t rate_cap_fit(const struct rate_cap *cap, size_t size);

#endif
