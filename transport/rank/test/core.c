/* The core between a stand-in for the vendor's adapter and a stand-in for the gateway, which plays
 * rank 1. Each case runs in a process of its own, since the core's state is the process's. */
#include "common/test/unit.h"
#include "transport/rank/core/inbound.h"
#include "transport/rank/core/match.h"
#include "transport/rank/core/outbound.h"
#include "transport/rank/core/vendor.h"
#include "transport/rank/rank_process.h"

#include <sys/socket.h>
#include <unistd.h>

/* So many routed ranks that each gets the least credit. */
enum { RANKS = 4000, CREDIT = 32 << 10, ANY = 0, EXACT = -1 };

static struct mailbox mailbox;
static struct rank_layout *layout;
static struct rank_page page;
static const struct request *taken_locally;
static int sockets[2];
static uint32_t next_id;

const struct rank_layout *process_layout(void)
{
    return layout;
}
struct rank_page *process_page(void)
{
    return &page;
}
int process_descriptor(const char *)
{
    return sockets[0];
}
void *process_allocate(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        abort();
    return memory;
}
void process_fail(const char *format, ...)
{
    fail_msg("%s", format);
    abort();
}
struct mailbox *vendor_mailbox(unsigned index)
{
    return index ? nullptr : &mailbox;
}
bool vendor_withdraw(struct request *request)
{
    return request != taken_locally;
}
struct request *vendor_receive_active(struct mailbox *, const struct wire_header *)
{
    return nullptr;
}
void vendor_require_host(const struct buffer *)
{
}
size_t vendor_pack(struct buffer *, char *, size_t)
{
    abort();
}
bool vendor_unpack(struct buffer *, const char *, size_t)
{
    abort();
}

static int open_gateway(void **)
{
    layout = calloc(1, sizeof *layout + RANKS * sizeof(uint32_t));
    layout->size = RANKS;
    layout->site_count = 1;
    layout->route_tcp = true;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) < 0)
        return -1;
    gateway_open();
    return 0;
}

static void prepare(struct request *request, char *memory, size_t length)
{
    request_init(request, &mailbox);
    request->starting = false;
    request->buffer = (struct buffer){.kind = BUFFER_CONTIGUOUS, .length = length};
    request->buffer.bytes = memory;
}

static void post(struct request *receive, char *memory, size_t length, uint64_t tag, uint64_t mask)
{
    prepare(receive, memory, length);
    receive->tag = tag;
    receive->tag_mask = mask;
    match_post(receive);
}

static void start_send(uint32_t to, struct request *send, enum wire_kind kind, size_t length)
{
    static char data[4 * CREDIT];

    prepare(send, data, length);
    send->envelope = (struct wire_header){.kind = kind};
    outbound_send(gateway_peer(to), send);
    outbound_write();
}

static void deliver(uint32_t from, struct wire_header header, const char *piece, size_t length)
{
    header.frame.peer = from;
    wire_set_piece_length(&header, length);
    assert_int_equal(write(sockets[1], &header, sizeof header), sizeof header);
    assert_int_equal(write(sockets[1], piece, length), length);
    while (inbound_read(&mailbox))
        continue;
    outbound_write();
}

static void deliver_text(enum wire_kind kind, uint64_t tag, const char *text)
{
    deliver(1,
            (struct wire_header){.kind = kind, .id = next_id++, .length = strlen(text), .tag = tag},
            text, strlen(text));
}

static struct wire_header expect_frame(enum wire_kind kind, size_t length)
{
    static char piece[WIRE_PIECE_MAX];
    struct wire_header header;

    assert_int_equal(recv(sockets[1], &header, sizeof header, MSG_DONTWAIT), sizeof header);
    assert_int_equal(header.kind, kind);
    assert_int_equal(wire_piece_length(&header), length);
    assert_true(!length || recv(sockets[1], piece, length, MSG_DONTWAIT) == (ssize_t)length);
    return header;
}

static void expect_silence(void)
{
    assert_int_equal(recv(sockets[1], &(char){}, 1, MSG_DONTWAIT), -1);
}

/* Check that only `request` has finished; with nullptr, that none has. */
static void expect_finished(const struct request *request)
{
    const struct request *finished = request_take_finished(&mailbox);

    assert_ptr_equal(finished, request);
    assert_true(!finished || !finished->next);
}

TEST(a_message_takes_the_oldest_receive_that_fits_its_tag)
{
    char texts[3][8] = {""};
    struct request other, any, exact;

    post(&other, texts[0], 8, 9, EXACT);
    post(&any, texts[1], 8, 0, ANY);
    post(&exact, texts[2], 8, 5, EXACT);
    deliver_text(WIRE_TAGGED, 5, "first");
    expect_finished(&any);
    deliver_text(WIRE_TAGGED, 5, "second");
    expect_finished(&exact);
    assert_string_equal(texts[1], "first");
    assert_string_equal(texts[2], "second");
    assert_int_equal(any.sent_tag, 5);
    assert_int_equal(exact.sent_length, 6);
    match_unpost(&other);
}

TEST(a_receive_that_the_site_has_filled_is_passed_over)
{
    char text[8] = "";
    struct request local, routed;

    post(&local, nullptr, 0, 5, EXACT);
    post(&routed, text, 8, 5, EXACT);
    taken_locally = &local;
    deliver_text(WIRE_TAGGED, 5, "far");
    taken_locally = nullptr;
    expect_finished(&routed);
    assert_string_equal(text, "far");
    assert_null(mailbox.posted);
}

TEST(early_messages_wait_in_order_and_a_long_one_is_truncated)
{
    char text[4] = "";
    struct request receive;

    deliver_text(WIRE_TAGGED, 1, "one");
    deliver_text(WIRE_SYNCHRONOUS, 2, "too long");
    expect_silence();
    assert_null(match_probe(&mailbox, 3, EXACT, false));
    assert_int_equal(match_probe(&mailbox, 2, EXACT, false)->length, 8);

    prepare(&receive, text, 3);
    arrival_match(match_probe(&mailbox, 0, ANY, true), &receive);
    expect_finished(&receive);
    assert_string_equal(text, "one");

    prepare(&receive, text, 3);
    arrival_match(match_probe(&mailbox, 0, ANY, true), &receive);
    expect_finished(nullptr); /* until the sender has been told */
    outbound_write();
    assert_int_equal(expect_frame(WIRE_MATCHED, 0).id, next_id - 1);
    expect_finished(&receive);
    assert_true(receive.truncated);
}

TEST(without_credit_a_body_waits_until_credit_comes_back)
{
    enum { LENGTH = CREDIT * 2 / 3 };
    struct request first, second;

    start_send(2, &first, WIRE_TAGGED, LENGTH);
    assert_true(expect_frame(WIRE_TAGGED, LENGTH).on_credit);
    expect_finished(&first);
    start_send(2, &second, WIRE_TAGGED, LENGTH);
    assert_int_equal(expect_frame(WIRE_TAGGED, 0).length, LENGTH);
    expect_silence();
    expect_finished(nullptr);
    deliver(2, (struct wire_header){.kind = WIRE_RETURN, .credit = wire_cost(LENGTH)}, "", 0);
    assert_true(expect_frame(WIRE_PIECE, LENGTH).on_credit);
    expect_finished(&second);
}

TEST(a_match_frees_a_long_body_and_a_short_message_passes_it_meanwhile)
{
    struct request bulk, brief;

    start_send(3, &bulk, WIRE_TAGGED, (size_t)2 * CREDIT);
    uint32_t id = expect_frame(WIRE_TAGGED, 0).id;
    start_send(3, &brief, WIRE_TAGGED, 8);
    expect_frame(WIRE_TAGGED, 8);
    expect_finished(&brief);
    deliver(3, (struct wire_header){.kind = WIRE_MATCHED, .id = id}, "", 0);
    assert_false(expect_frame(WIRE_PIECE, (size_t)2 * CREDIT).on_credit);
    expect_finished(&bulk);
}

TEST(credit_goes_back_only_when_a_message_has_met_its_receive)
{
    static char piece[CREDIT / 2], into[CREDIT / 2];
    struct request receive;

    assert_int_equal(gateway_credit_given(), CREDIT);
    deliver(4, (struct wire_header){.kind = WIRE_TAGGED, .on_credit = 1, .length = sizeof piece},
            piece, sizeof piece);
    expect_silence();
    prepare(&receive, into, sizeof into);
    arrival_match(match_probe(&mailbox, 0, ANY, true), &receive);
    outbound_write();
    assert_int_equal(expect_frame(WIRE_RETURN, 0).credit, wire_cost(sizeof piece));
    expect_finished(&receive);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_takes_the_oldest_receive_that_fits_its_tag),
        cmocka_unit_test(a_receive_that_the_site_has_filled_is_passed_over),
        cmocka_unit_test(early_messages_wait_in_order_and_a_long_one_is_truncated),
        cmocka_unit_test(without_credit_a_body_waits_until_credit_comes_back),
        cmocka_unit_test(a_match_frees_a_long_body_and_a_short_message_passes_it_meanwhile),
        cmocka_unit_test(credit_goes_back_only_when_a_message_has_met_its_receive),
    };

    return cmocka_run_group_tests(tests, open_gateway, nullptr);
}
