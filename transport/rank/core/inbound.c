#include "transport/rank/core/inbound.h"

#include "transport/rank/core/arrival.h"
#include "transport/rank/core/match.h"
#include "transport/rank/core/outbound.h"
#include "transport/rank/core/vendor.h"
#include "transport/rank/rank_process.h"

#include <string.h>

enum {
    /* Short frames are read many at a time into the stage, and copied from there. The rest of a
     * piece that is at least this long goes from the socket straight to its place. */
    DIRECT_MIN = 4 << 10,
    STAGE_SIZE = 32 << 10,
    /* After this many reads, writing has its turn. */
    READS_PER_TURN = 4,
};

static char stage[STAGE_SIZE];

/* The frame being read. `place` and `missing` describe the rest of its header while `arrival` and
 * `parcel` are nullptr, and then the rest of its piece. */
static struct wire_header header;
static struct arrival *arrival;
static struct parcel *parcel;
static char *place = (char *)&header;
static size_t missing = sizeof header;

[[noreturn]] static void fail_malformed(void)
{
    process_fail("rank %u sent a frame that this rank does not understand; install the same "
                 "version of gridrun at every site",
                 header.frame.peer);
}

static void expect_header(void)
{
    arrival = nullptr;
    parcel = nullptr;
    place = (char *)&header;
    missing = sizeof header;
}

static struct arrival *begin_message(struct peer *peer, struct mailbox *held)
{
    struct mailbox *mailbox = vendor_mailbox(header.mailbox);

    if (!mailbox || wire_piece_length(&header) > header.length)
        fail_malformed();
    struct arrival *message = arrival_create(peer, &header);
    if (header.kind != WIRE_ACTIVE)
        match_arrival(mailbox, message, mailbox == held);
    else if (header.header_length > header.length
             || !(message->receive = vendor_receive_active(mailbox, &header)))
        fail_malformed();
    return message;
}

static struct arrival *continue_message(struct peer *peer)
{
    struct arrival *message = arrival_find(peer, header.id);

    if (!message || wire_piece_length(&header) > message->length - message->announced)
        fail_malformed();
    return message;
}

static void begin_parcel(void)
{
    if (header.frame.peer >= process_layout()->size || wire_piece_length(&header) > WIRE_PIECE_MAX)
        fail_malformed();
    parcel = parcel_create(header.mailbox, header.frame.peer, wire_piece_length(&header));
    place = parcel->bytes;
    missing = parcel->length;
}

static void take_header(struct mailbox *held)
{
    struct peer *peer = gateway_peer(header.frame.peer);

    if (!peer || header.kind > WIRE_RETURN || wire_piece_length(&header) > WIRE_PIECE_MAX)
        fail_malformed();
    if (header.kind == WIRE_MATCHED) {
        outbound_matched(peer, header.id);
        expect_header();
    } else if (header.kind == WIRE_RETURN) {
        outbound_returned(peer, header.window, header.credit);
        expect_header();
    } else {
        arrival = header.kind == WIRE_PIECE ? continue_message(peer) : begin_message(peer, held);
        place = arrival_begin_frame(arrival, &header);
        missing = wire_piece_length(&header);
    }
}

/* `length` more bytes are at `place`. */
static void advance(size_t length, struct mailbox *held)
{
    place += length;
    missing -= length;
    if (missing == 0 && !arrival && !parcel) {
        if (header.kind == WIRE_PARCEL)
            begin_parcel();
        else
            take_header(held);
    }
    if (missing > 0)
        return;
    if (!parcel)
        arrival_end_frame(arrival, &header);
    else if (!parcel_deliver(parcel))
        fail_malformed();
    expect_header();
}

static void take_staged(size_t length, struct mailbox *held)
{
    for (size_t offset = 0; offset < length;) {
        size_t step = length - offset < missing ? length - offset : missing;

        memcpy(place, stage + offset, step);
        offset += step;
        advance(step, held);
    }
}

bool inbound_read(struct mailbox *held)
{
    bool moved = false;

    for (int i = 0; i < READS_PER_TURN; i++) {
        /* A long piece is usually followed by another, so stage only the next header. */
        size_t direct = missing >= DIRECT_MIN ? missing : 0;
        struct iovec parts[] = {{place, direct}, {stage, direct ? sizeof header : sizeof stage}};
        size_t length = gateway_read(parts, 2);

        moved |= length > 0;
        if (direct > 0)
            advance(length < direct ? length : direct, held);
        if (length > direct)
            take_staged(length - direct, held);
        if (length < direct + parts[1].iov_len || held->finished)
            break;
    }
    return moved;
}
