#include "transport/rank/core/outbound.h"

#include "transport/rank/rank_process.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <utlist.h>

enum {
    /* Programs count on a short send returning before its receive is posted. So long messages
     * leave a part of the credit to short ones, which also do not queue behind long bodies. */
    SHORT_MAX = 32 << 10,
    RESERVE_DIVISOR = 4,
    RESERVE_MAX = 4 << 20,
    /* After this many frames, reading has its turn. */
    FRAMES_PER_TURN = 64,
    /* When a short message has waited this long, the receiver may be waiting for a later one, which
     * its own MPI would have let through. So the sender takes more credit, a few times. */
    STALL_SECONDS = 10,
    DOUBLINGS_MAX = 4,
};

struct control_frame {
    struct control_frame *prev, *next;
    struct wire_header header;
    struct request *waiting;
};

static struct control_frame *signals;
static struct parcel *parcels;
static struct peer *active_peers; /* served in turn, a frame each */
static bool short_one_waits;      /* a short message may be waiting for credit */

/* The frame that the socket has yet to take all of. */
static struct {
    struct wire_header header;
    struct iovec parts[2];
    struct request *waiting; /* loses a hold once the frame is written */
    struct parcel *parcel;   /* is freed then */
} frame;

static char packed[WIRE_PIECE_MAX];

static void activate(struct peer *peer)
{
    if (!peer->prev)
        DL_APPEND(active_peers, peer);
}

void outbound_send(struct peer *peer, struct request *send)
{
    send->envelope.frame.peer = peer->rank;
    send->envelope.id = peer->next_id++;
    send->envelope.length = send->buffer.length;
    DL_APPEND(peer->queued, send);
    activate(peer);
}

void outbound_signal(struct peer *peer, struct wire_header header, struct request *waiting)
{
    struct control_frame *signal = process_allocate(sizeof *signal);

    *signal = (struct control_frame){.header = header, .waiting = waiting};
    signal->header.frame.peer = peer->rank;
    DL_APPEND(signals, signal);
}

void outbound_parcel(struct parcel *parcel)
{
    DL_APPEND(parcels, parcel);
}

bool outbound_has_parcels(void)
{
    return parcels || frame.parcel;
}

static struct request *take_by_id(struct request **list, uint32_t id)
{
    struct request *send;

    DL_SEARCH_SCALAR(*list, send, envelope.id, id);
    if (send)
        DL_DELETE(*list, send);
    return send;
}

/* Whether `id` is older than all in `list`, which is in the order of sending. Saves a search. */
static bool is_before_all(uint32_t id, const struct request *list)
{
    return list && (int32_t)(id - list->envelope.id) < 0;
}

/* The send is in neither list if its body went on credit in the meantime. */
void outbound_matched(struct peer *peer, uint32_t id)
{
    struct request *send;

    peer->stalled_seconds = 0;
    if ((send = take_by_id(&peer->written, id))) {
        request_drop_hold(send);
    } else if (!is_before_all(id, peer->unmatched) && (send = take_by_id(&peer->unmatched, id))) {
        DL_APPEND(peer->matched, send);
        activate(peer);
    }
}

void outbound_returned(struct peer *peer, uint64_t window, uint64_t credit)
{
    peer->stalled_seconds = 0;
    peer->window += (int64_t)window;
    peer->credit += (int64_t)credit;
    activate(peer);
}

static size_t next_piece_length(const struct request *send)
{
    size_t left = send->buffer.length - send->buffer.offset;

    return left < WIRE_PIECE_MAX ? left : WIRE_PIECE_MAX;
}

static bool has_credit(const struct peer *peer, const struct request *send)
{
    int64_t reserve = send->buffer.length <= SHORT_MAX
                          ? 0
                          : MIN(peer->credit_limit / RESERVE_DIVISOR, RESERVE_MAX);

    return peer->credit - (int64_t)wire_cost(next_piece_length(send)) >= reserve;
}

static void load_frame(struct wire_header header, char *piece, size_t length)
{
    frame.header = header;
    wire_set_piece_length(&frame.header, length);
    frame.parts[0] = (struct iovec){&frame.header, sizeof frame.header};
    frame.parts[1] = (struct iovec){piece, length};
    frame.waiting = nullptr;
}

enum terms { NO_PIECE, ON_CREDIT, WANTED };

/* Make the next frame of `send`. Returns whether the body is now all in frames. */
static bool load_piece(struct peer *peer, struct request *send, uint8_t kind, enum terms terms)
{
    size_t length = terms == NO_PIECE ? 0 : next_piece_length(send);
    char *piece = buffer_claim(&send->buffer, length);

    if (!piece) {
        piece = packed;
        length = buffer_take(&send->buffer, packed, length);
    }
    load_frame(send->envelope, piece, length);
    frame.header.kind = kind;
    frame.header.on_credit = terms == ON_CREDIT;
    peer->window -= (int64_t)wire_cost(length);
    if (terms == ON_CREDIT)
        peer->credit -= (int64_t)wire_cost(length);
    return send->buffer.offset == send->buffer.length;
}

/* The frame just loaded is the last of a send that is not known to be matched. */
static void end_unmatched(struct peer *peer, struct request *send)
{
    frame.waiting = send;
    if (send->envelope.kind == WIRE_SYNCHRONOUS) {
        send->holds++;
        DL_APPEND(peer->written, send);
    }
}

/* An active message has no receive to wait for. It stays first in the queue to its end, because
 * its handler must run before anything that was sent after it is seen. */
static void load_active(struct peer *peer, struct request *send)
{
    if (load_piece(peer, send, send->buffer.offset ? WIRE_PIECE : WIRE_ACTIVE, WANTED)) {
        DL_DELETE(peer->queued, send);
        frame.waiting = send;
    }
}

static void load_envelope(struct peer *peer, struct request *send)
{
    enum terms terms = has_credit(peer, send) ? ON_CREDIT : NO_PIECE;

    /* With no body to hold back, only waiting for the match keeps empty messages from piling up. */
    if (terms == NO_PIECE && send->buffer.length == 0)
        send->envelope.kind = WIRE_SYNCHRONOUS;
    if (terms == NO_PIECE && send->buffer.length <= SHORT_MAX)
        short_one_waits = true;
    DL_DELETE(peer->queued, send);
    if (load_piece(peer, send, send->envelope.kind, terms))
        end_unmatched(peer, send);
    else
        DL_APPEND(peer->unmatched, send);
}

static void load_matched(struct peer *peer, struct request *send)
{
    if (load_piece(peer, send, WIRE_PIECE, WANTED)) {
        DL_DELETE(peer->matched, send);
        frame.waiting = send;
    }
}

static void load_unmatched(struct peer *peer, struct request *send)
{
    if (load_piece(peer, send, WIRE_PIECE, ON_CREDIT)) {
        DL_DELETE(peer->unmatched, send);
        end_unmatched(peer, send);
    }
}

/* Older messages go first, but a short one may pass their bodies. */
static bool load_from(struct peer *peer)
{
    struct request *newest = peer->queued;
    bool short_is_next = newest && newest->buffer.length <= SHORT_MAX && has_credit(peer, newest);

    if (peer->window <= 0)
        return false;
    if (!short_is_next && peer->matched)
        load_matched(peer, peer->matched);
    else if (!short_is_next && peer->unmatched && has_credit(peer, peer->unmatched))
        load_unmatched(peer, peer->unmatched);
    else if (newest && newest->envelope.kind == WIRE_ACTIVE)
        load_active(peer, newest);
    else if (newest)
        load_envelope(peer, newest);
    else
        return false;
    return true;
}

static bool load_parcel(void)
{
    struct parcel *parcel = parcels;

    if (!parcel)
        return false;
    DL_DELETE(parcels, parcel);
    load_frame((struct wire_header){.frame.peer = parcel->peer,
                                    .kind = WIRE_PARCEL,
                                    .mailbox = parcel->box},
               parcel->bytes, parcel->length);
    frame.parcel = parcel;
    return true;
}

/* Parcels and messages take turns. */
static bool load_next(void)
{
    if (signals) {
        struct control_frame *signal = signals;

        DL_DELETE(signals, signal);
        load_frame(signal->header, nullptr, 0);
        frame.waiting = signal->waiting;
        free(signal);
        return true;
    }
    if (frame.header.kind != WIRE_PARCEL && load_parcel())
        return true;
    while (active_peers) {
        struct peer *peer = active_peers;

        DL_DELETE(active_peers, peer);
        peer->prev = nullptr;
        if (load_from(peer)) {
            activate(peer);
            return true;
        }
    }
    return load_parcel();
}

static bool frame_is_pending(void)
{
    return frame.parts[0].iov_len + frame.parts[1].iov_len > 0;
}

static void skip_written(size_t written)
{
    for (struct iovec *part = frame.parts; written > 0; part++) {
        size_t step = written < part->iov_len ? written : part->iov_len;

        part->iov_base = (char *)part->iov_base + step;
        part->iov_len -= step;
        written -= step;
    }
}

static bool lacks_credit_for_short(const struct peer *peer)
{
    const struct request *send;

    DL_FOREACH (peer->unmatched, send)
        if (send->buffer.length <= SHORT_MAX)
            return true;
    return false;
}

/* Once a second, look for peers at which a short message has stalled, and raise their credit. A
 * peer with no window left is not stalled; it is merely not reading. */
static void relieve_stalls(void)
{
    static time_t last;
    time_t now = time(nullptr);

    if (now == last)
        return;
    last = now;
    short_one_waits = false;
    for (uint32_t rank = 0; rank < process_layout()->size; rank++) {
        struct peer *peer = gateway_peer(rank);

        if (!peer || peer->doublings == DOUBLINGS_MAX || !lacks_credit_for_short(peer))
            continue;
        short_one_waits = true;
        if (peer->window > 0 && ++peer->stalled_seconds > STALL_SECONDS)
            outbound_returned(peer, 0, (uint64_t)peer->credit_limit << peer->doublings++);
    }
}

bool outbound_write(void)
{
    bool moved = false;

    if (short_one_waits)
        relieve_stalls();
    for (int i = 0; i < FRAMES_PER_TURN && (frame_is_pending() || load_next()); i++) {
        size_t written = gateway_write(frame.parts, 2);

        moved |= written > 0;
        skip_written(written);
        if (frame_is_pending())
            break;
        if (frame.waiting)
            request_drop_hold(frame.waiting);
        free(frame.parcel);
        frame.parcel = nullptr;
    }
    return moved;
}
