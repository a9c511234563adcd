#include "transport/rank/core/arrival.h"

#include "transport/rank/core/outbound.h"
#include "transport/rank/core/vendor.h"
#include "transport/rank/rank_process.h"

#include <stdlib.h>
#include <utlist.h>

/* Window and credit are returned in batches of at least 1/RETURN_DIVISOR, to save frames. */
enum { RETURN_DIVISOR = 16 };

/* A piece that could not be read straight into the receive's buffer. */
struct early_piece {
    struct early_piece *prev, *next;
    uint32_t length;
    bool on_credit;
    char scratch[BUFFER_CARRY_MAX];
    char bytes[];
};

static_assert(sizeof(struct arrival) + sizeof(struct early_piece) + 32 <= WIRE_PIECE_OVERHEAD,
              "credit pays for the records and for malloc's");

static struct early_piece *piece_being_read;

struct arrival *arrival_create(struct peer *peer, const struct wire_header *envelope)
{
    struct arrival *arrival = process_allocate(sizeof *arrival);

    *arrival = (struct arrival){
        .peer = peer,
        .tag = envelope->tag,
        .length = envelope->length,
        .announced = wire_piece_length(envelope),
        .id = envelope->id,
        .synchronous = envelope->kind == WIRE_SYNCHRONOUS,
        .incomplete = true,
    };
    DL_APPEND2(peer->incomplete, arrival, prev_incomplete, next_incomplete);
    return arrival;
}

struct arrival *arrival_find(struct peer *peer, uint32_t id)
{
    struct arrival *arrival;

    DL_SEARCH_SCALAR2(peer->incomplete, arrival, id, id, next_incomplete);
    /* The next piece is most likely of the same message. */
    if (arrival && arrival != peer->incomplete) {
        DL_DELETE2(peer->incomplete, arrival, prev_incomplete, next_incomplete);
        DL_PREPEND2(peer->incomplete, arrival, prev_incomplete, next_incomplete);
    }
    return arrival;
}

static void return_allowances(struct peer *peer)
{
    if (peer->window_owed < WIRE_WINDOW / RETURN_DIVISOR
        && peer->credit_owed < gateway_credit_given() / RETURN_DIVISOR)
        return;

    struct wire_header header = {
        .kind = WIRE_RETURN, .window = peer->window_owed, .credit = peer->credit_owed};
    outbound_signal(peer, header, nullptr);
    peer->window_owed = peer->credit_owed = 0;
}

/* The rest of a message that does not fit its receive is read and dropped. */
static void deliver_pieces(struct arrival *arrival)
{
    struct request *receive = arrival->receive;
    struct early_piece *piece, *next;

    DL_FOREACH_SAFE (arrival->pieces, piece, next) {
        if (!receive->truncated && !buffer_put(&receive->buffer, piece->bytes, piece->length))
            receive->truncated = true;
        if (piece->on_credit)
            arrival->peer->credit_owed += wire_cost(piece->length);
        free(piece);
    }
    arrival->pieces = nullptr;
}

/* After a new piece or a match: deliver what has come, return window and credit, and finish the
 * receive if the message is complete. May free the arrival. */
static void settle(struct arrival *arrival)
{
    struct request *receive = arrival->receive;

    if (receive)
        deliver_pieces(arrival);
    return_allowances(arrival->peer);
    if (!receive || arrival->incomplete)
        return;
    if (receive->buffer.offset != arrival->length)
        receive->truncated = true;
    request_drop_hold(receive);
    free(arrival);
}

char *arrival_begin_frame(struct arrival *arrival, const struct wire_header *header)
{
    struct request *receive = arrival->receive;
    size_t length = wire_piece_length(header);
    char *place = nullptr;

    if (header->kind == WIRE_PIECE)
        arrival->announced += length;
    if (receive && !receive->truncated)
        place = buffer_claim(&receive->buffer, length);
    /* An empty piece is kept only for the credit that it holds until the match. */
    if (place || (length == 0 && (receive || !header->on_credit)))
        return place;
    piece_being_read = process_allocate(sizeof *piece_being_read + length);
    piece_being_read->length = (uint32_t)length;
    piece_being_read->on_credit = header->on_credit;
    return piece_being_read->bytes;
}

void arrival_end_frame(struct arrival *arrival, const struct wire_header *header)
{
    struct peer *peer = arrival->peer;
    size_t length = wire_piece_length(header);

    peer->window_owed += wire_cost(length);
    if (piece_being_read)
        DL_APPEND(arrival->pieces, piece_being_read);
    else if (header->on_credit)
        peer->credit_owed += wire_cost(length);
    piece_being_read = nullptr;

    if (arrival->announced == arrival->length) {
        arrival->incomplete = false;
        DL_DELETE2(peer->incomplete, arrival, prev_incomplete, next_incomplete);
    }
    settle(arrival);
}

void arrival_match(struct arrival *arrival, struct request *receive)
{
    struct wire_header matched = {.kind = WIRE_MATCHED, .id = arrival->id};

    if (arrival->length > 0)
        vendor_require_host(&receive->buffer);
    arrival->receive = receive;
    receive->sent_tag = arrival->tag;
    receive->sent_length = arrival->length;
    if (arrival->length > receive->buffer.length)
        receive->truncated = true;

    /* Hold the receive until WIRE_MATCHED is written. Otherwise the program could go off to compute
     * while the sender still waits for it. */
    if (arrival->synchronous) {
        receive->holds++;
        outbound_signal(arrival->peer, matched, receive);
    } else if (arrival->announced < arrival->length) {
        outbound_signal(arrival->peer, matched, nullptr);
    }
    settle(arrival);
}
