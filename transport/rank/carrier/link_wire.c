#include "transport/rank/carrier/link_wire.h"

#include "transport/rank/heap.h"

#include <sys/param.h>
#include <time.h>

enum {
    RING_SIZE = 16,
    PIECE_MAX = 1 << 30, /* MPI counts in ints */
    /* A body of this length may take the program's MPI many turns. */
    BULK_LENGTH = 256 << 10,
    BUSY_TURN_NS = 2000,
};

static const struct vendor_calls *vendor; /* nullptr unless it is running */

static struct {
    struct envelope *envelopes[RING_SIZE];
    vendor_request requests[RING_SIZE];
    unsigned oldest;
    bool oldest_is_spent;
} ring;

/* The requests that have yet to end. */
static struct {
    vendor_request *requests;
    struct part {
        struct transfer *transfer;
        bool is_bulk;
    } *parts;
    size_t count, room, bulk_count;
    size_t next_to_test;
} pending;

static void post(unsigned slot)
{
    ring.requests[slot] =
        vendor->receive(LANE_ENVELOPES, ring.envelopes[slot], ENVELOPE_MAX, ANY_PEER, 0);
}

int link_wire_start(const struct vendor_calls *calls, int rank, int size)
{
    int highest_tag = calls->start(rank, size);

    if (size == 1)
        return highest_tag;
    vendor = calls;
    for (unsigned slot = 0; slot < RING_SIZE; slot++) {
        ring.envelopes[slot] = heap_resize(nullptr, ENVELOPE_MAX);
        post(slot);
    }
    return highest_tag;
}

void link_wire_stop(void)
{
    if (!vendor)
        return;
    for (unsigned slot = 0; slot < RING_SIZE; slot++) {
        if (slot != ring.oldest || !ring.oldest_is_spent)
            vendor->cancel(ring.requests[slot]);
        free(ring.envelopes[slot]);
    }
    vendor->stop();
    vendor = nullptr;
}

static void add(struct transfer *transfer, vendor_request request, size_t length)
{
    if (pending.count == pending.room) {
        pending.room = MAX(2 * pending.room, TEST_SOME_MAX);
        pending.requests = heap_resize(pending.requests, pending.room * sizeof *pending.requests);
        pending.parts = heap_resize(pending.parts, pending.room * sizeof *pending.parts);
    }
    pending.requests[pending.count] = request;
    pending.parts[pending.count++] = (struct part){transfer, length >= BULK_LENGTH};
    if (length >= BULK_LENGTH)
        pending.bulk_count++;
    transfer->waiting++;
}

void link_wire_send_envelope(struct transfer *transfer, const struct envelope *envelope,
                             size_t size, int peer)
{
    vendor_request request = vendor->send(LANE_ENVELOPES, envelope, (int)size, peer, 0, false);

    if (envelope->body_tag || !vendor->test(request))
        add(transfer, request, size);
}

void link_wire_send_body(struct transfer *transfer, const struct envelope *envelope,
                         const char *body, int peer, bool synchronous)
{
    size_t offset = 0;

    do {
        int length = (int)MIN(envelope->length - offset, PIECE_MAX);

        add(transfer,
            vendor->send(LANE_BODIES, body + offset, length, peer, envelope->body_tag, synchronous),
            length);
        offset += length;
    } while (offset < envelope->length);
}

void link_wire_receive_body(struct transfer *transfer, const struct envelope *envelope, char *body)
{
    size_t offset = 0;

    do {
        int length = (int)MIN(envelope->length - offset, PIECE_MAX);

        add(transfer,
            vendor->receive(LANE_BODIES, body + offset, length, envelope->source,
                            envelope->body_tag),
            length);
        offset += length;
    } while (offset < envelope->length);
}

/* A slot is posted again only now, when its message is no longer waiting for that. */
const struct envelope *link_wire_next_envelope(void)
{
    if (!vendor)
        return nullptr;
    if (ring.oldest_is_spent) {
        post(ring.oldest);
        ring.oldest = (ring.oldest + 1) % RING_SIZE;
    }
    ring.oldest_is_spent = vendor->test(ring.requests[ring.oldest]);
    return ring.oldest_is_spent ? ring.envelopes[ring.oldest] : nullptr;
}

/* Returns its transfer. */
static struct transfer *take_part(size_t index)
{
    const struct part part = pending.parts[index];

    pending.count--;
    pending.parts[index] = pending.parts[pending.count];
    pending.requests[index] = pending.requests[pending.count];
    if (part.is_bulk)
        pending.bulk_count--;
    return part.transfer;
}

static int compare_descending(const void *a, const void *b)
{
    return *(const int *)b - *(const int *)a;
}

/* A turn tests only so many requests, and the next turn goes on from there. */
static unsigned test_batch(void)
{
    const size_t first = pending.next_to_test < pending.count ? pending.next_to_test : 0;
    const int size = (int)MIN(pending.count - first, TEST_SOME_MAX);
    struct transfer *ended[TEST_SOME_MAX];
    int complete[TEST_SOME_MAX], ended_count = 0;
    int count = vendor->test_some(pending.requests + first, size, complete);

    pending.next_to_test = first + size;
    /* From the back, so that no part moves before it is taken. */
    qsort(complete, count, sizeof *complete, compare_descending);
    for (int i = 0; i < count; i++) {
        struct transfer *transfer = take_part(first + complete[i]);

        if (--transfer->waiting == 0)
            ended[ended_count++] = transfer;
    }
    while (ended_count > 0) {
        struct transfer *transfer = ended[--ended_count];

        transfer->done(transfer);
    }
    return count;
}

static int64_t read_clock(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* MPI does not say that it is moving a long body, and a rank that slept meanwhile would slow it.
 * The time of a turn shows it. The first turn after a sleep is slow anyway, so it takes two. */
static unsigned test_bulk(void)
{
    static int64_t quickest = INT64_MAX;

    for (int turn = 0; turn < 2; turn++) {
        const int64_t start = read_clock();

        if (test_batch() > 0)
            return 1;
        const int64_t taken = read_clock() - start;
        quickest = MIN(quickest, taken);
        if (taken < 4 * quickest + BUSY_TURN_NS)
            return 0;
    }
    return 1;
}

unsigned link_wire_advance(void)
{
    if (!vendor || pending.count == 0)
        return 0;
    return pending.bulk_count > 0 ? test_bulk() : test_batch();
}
