/* The connections to one peer, its lanes, used as one path for frames.
 *
 * Bulk data goes in pieces, at the rate that a pacer finds, each on a lane that can send it at
 * once. So what waits, waits with the owner, who can reorder it. A window that loss keeps small is
 * made up for by more lanes, which are closed again once idle. Short frames have lanes that bulk
 * data never enters. Frames on different lanes may overtake each other. When one lane breaks, all
 * are dropped. */
#ifndef COMMON_IO_TRUNK_H
#define COMMON_IO_TRUNK_H

#include "common/io/frame.h"
#include "common/io/pacer.h"

/* The owner's types of frame are less than TRUNK_TYPES. */
enum { TRUNK_TYPES = 64, TRUNK_LANES_FIRST = 10, TRUNK_LANES_MAX = 130 };
/* Lanes past the first few are closed after this many calls of trunk_tick() without use. */
enum { TRUNK_IDLE_TICKS = 60 };

/* Only `broke` may destroy the trunk or drop its lanes. */
struct trunk_handlers {
    /* Take the body of `frame` from the lane's input, and return true once all is taken. Until then
     * it is called again, with `*state` kept, whenever more has come. `*state` starts as nullptr.
     */
    bool (*read)(void *context, struct channel *lane, struct frame frame, void **state);
    /* trunk_begin_piece() may now succeed. */
    task_function *room;
    /* trunk_wanted_lanes() or trunk_is_proven() has changed. May be nullptr. */
    task_function *changed;
    /* The peer has ended a lane, and `read` has been offered all that it brought. */
    task_function *lane_ended;
    /* All lanes have been dropped, with what was on its way in them. */
    void (*broke)(void *context, const char *why);
};

/* `group` may be nullptr. It and `handlers` must outlive the trunk. */
struct trunk *trunk_create(struct event_base *loop, struct pacer_group *group,
                           const struct trunk_handlers *handlers, void *context);

/* Accepts nullptr. */
void trunk_destroy(struct trunk *trunk);

/* `cap` must outlive the trunk. */
void trunk_set_cap(struct trunk *trunk, struct rate_cap *cap);

/* Takes the channel. The peer must give the other end to its trunk, in any order and at any time.
 */
void trunk_add_lane(struct trunk *trunk, struct channel *channel);

/* Destroy all lanes, without calling a handler. */
void trunk_drop_lanes(struct trunk *trunk);

size_t trunk_lane_count(const struct trunk *trunk);

/* How many lanes either end could use. Whoever can dial should make them. */
size_t trunk_wanted_lanes(const struct trunk *trunk);

/* Call `read` again: for an owner who left input and can now take it. */
void trunk_reread(struct trunk *trunk);

/* Returns the buffer to which to append frames of about `*size` bytes in all, before calling
 * trunk_end_piece(). Returns nullptr if nothing may be sent now; `room` is then called later. */
struct evbuffer *trunk_begin_piece(struct trunk *trunk, size_t *size);
void trunk_end_piece(struct trunk *trunk);

/* The buffer of the first lane, for frames that must not wait. They arrive in order. There must be
 * a lane. */
struct evbuffer *trunk_express(struct trunk *trunk);

/* Whether a frame of this size may go there although it could wait. Each yes uses up some of a
 * small allowance. */
bool trunk_admits_express(struct trunk *trunk, size_t size);

/* The buffer for a second copy of an express frame of this size, which spares it TCP's timeout.
 * nullptr unless the path loses packets and the frame is short. */
struct evbuffer *trunk_express_copy(struct trunk *trunk, size_t size);

/* Call once a second. Unless it `may_be_silent`, the trunk breaks when nothing has come for a few
 * seconds, or a lane is stuck. */
void trunk_tick(struct trunk *trunk, bool may_be_silent);

/* Have it break, from the loop. */
void trunk_break(struct trunk *trunk, const char *why);

/* Whether the peer has shown that it has a trunk too. Release 0.1.0 has none, and ignores the
 * trunk's own frames; pieces to it are not paced. */
bool trunk_peer_answers(const struct trunk *trunk);

/* False from when the trunk broke with data stuck in it until a long frame has crossed again. A
 * path that drops only long packets lets a new connection be made, and is still of no use. */
bool trunk_is_proven(const struct trunk *trunk);

/* The least recent round trip, in seconds; 0 if unknown. */
double trunk_round_trip(const struct trunk *trunk);

/* The bytes a second at which the path or the cap was last the limit; 0 if neither has been. */
double trunk_found_rate(const struct trunk *trunk);

/* If pieces have lately had to wait, the most bytes a second that are being sent; else INFINITY. */
double trunk_limiting_rate(const struct trunk *trunk);

/* The bytes of pieces that have reached the peer. */
uint64_t trunk_delivered(const struct trunk *trunk);

/* Stop sending, and end each lane's output. trunk_has_ended() says when that is done. */
void trunk_end(struct trunk *trunk);
bool trunk_has_ended(const struct trunk *trunk);

/* Whether the peer has ended every lane, and `read` has been offered all that they brought. */
bool trunk_is_exhausted(const struct trunk *trunk);

/* How many lanes a process that has `trunks` trunks can afford for each. */
size_t trunk_affordable_lanes(size_t trunks);

#endif
