/* Damaged bytes on a link, a rank's sockets or a new connection harm nothing but that stream. */
#include "common/io/socket_channel.h"
#include "common/test/unit.h"
#include "common/util/units.h"
#include "gram/node/pmi/pmi1.h"
#include "gram/test/damage.h"
#include "transport/gateway/gateway.h"
#include "transport/gateway/rank_contract.h"
#include "transport/overlay/psk.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ROUNDS = 1000, SITES = 2, MEMBERS = 3, RANKS = 4, FIELDS_MAX = 12 };

static struct event_base *loop;
static size_t calls;

/* Returns our end of a socket on which these bytes arrive, and then nothing more. */
static int receive_only(const void *bytes, size_t size, int *far_end)
{
    int pair[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    assert_int_equal(write(pair[1], bytes, size), size);
    shutdown(pair[1], SHUT_WR);
    *far_end = pair[1];
    return pair[0];
}

/* Takes `sound`, and damages it every other time. */
static struct channel *channel_of(struct evbuffer *sound, int *far_end)
{
    size_t size = evbuffer_get_length(sound);
    const void *bytes = evbuffer_pullup(sound, -1);
    char *damaged = random_below(2) ? damage_bytes(bytes, &size) : nullptr;
    int socket = receive_only(damaged ? damaged : bytes, size, far_end);

    free(damaged);
    evbuffer_free(sound);
    return socket_channel_open(loop, socket, nullptr);
}

/* Mostly small, as the numbers of members, ranks and packets are. */
static uint32_t odd_number(void)
{
    static const uint32_t numbers[] = {0, 0, 0, 0, 1, 1, 1, 2, 3, 4, INT32_MAX, UINT32_MAX};

    return RANDOM_OF(numbers);
}

static struct evbuffer *make_link_frames(void)
{
    struct evbuffer *frames = xcheck(evbuffer_new());

    for (int count = 0; count < 60; count++) {
        uint32_t fields[FIELDS_MAX];
        for (size_t i = 0; i < FIELDS_MAX; i++)
            fields[i] = htonl(odd_number());
        size_t size = random_below(2) ? sizeof *fields * random_below(FIELDS_MAX)
                                      : random_below(sizeof fields);
        frame_put(
            frames,
            (struct frame){(uint32_t)random_below(LINK_UNPACKS + 2), odd_number(), (uint32_t)size},
            fields);
    }
    return frames;
}

static struct evbuffer *make_rank_frames(void)
{
    struct evbuffer *frames = xcheck(evbuffer_new());

    for (int count = 0; count < 8; count++) {
        evbuffer_add(frames, &(struct rank_frame){4, odd_number()}, sizeof(struct rank_frame));
        evbuffer_add(frames, "body", 4);
    }
    return frames;
}

static void heard(void *, unsigned origin, const char *data, size_t size)
{
    assert_in_range(origin, 0, MEMBERS - 1);
    free(xstrndup(data, size));
    calls++;
}

static void count_call(void *)
{
    calls++;
}

TEST(damaged_frames_of_links_and_ranks)
{
    static const struct overlay_handlers handlers = {heard, count_call, nullptr};
    static const uint32_t site_of[RANKS] = {0, 0, 1, 1};

    calls = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct overlay *overlay = overlay_create(loop, 0, MEMBERS, 1, &handlers, nullptr);
        struct gateway *gateway = gateway_create(loop, overlay, 0, SITES, site_of, RANKS);
        struct link *link = overlay_link(overlay, 1 + (unsigned)random_below(2));
        int far_ends[2];
        gateway_add_rank(gateway, channel_of(make_rank_frames(), &far_ends[0]), 0, 0, RANKS);
        link_add_stream(link, channel_of(make_link_frames(), &far_ends[1]));
        for (double give_up_at = time_monotonic() + 30; link_stream_count(link) > 0;) {
            assert_true(time_monotonic() < give_up_at);
            event_base_loop(loop, EVLOOP_NONBLOCK);
        }
        gateway_destroy(gateway);
        overlay_destroy(overlay);
        close(far_ends[0]);
        close(far_ends[1]);
    }
    assert_true(calls > ROUNDS / 20);
}

static void fence(void *, json_t *puts, bool)
{
    assert_int_equal(json_array_size(puts) % 2, 0);
    calls++;
}

static void refused(void *, const char *why)
{
    assert_true(*why);
}

static void aborted(void *, int)
{
}

static void check_answers(int socket)
{
    static char answers[1 << 16];
    ssize_t size = read(socket, answers, sizeof answers - 1);

    answers[size > 0 ? size : 0] = '\0';
    for (const char *line = answers; *line; line = strchr(line, '\n') + 1) {
        assert_memory_equal(line, "cmd=", 4);
        assert_non_null(strchr(line, '\n'));
    }
}

TEST(damaged_pmi_lines)
{
    static const char dialogue[] =
        "cmd=init pmi_version=1 pmi_subversion=1\ncmd=get_maxes\ncmd=get_appnum\n"
        "cmd=get_my_kvsname\ncmd=get_universe_size\ncmd=get kvsname=k key=PMI_process_mapping\n"
        "cmd=put kvsname=k key=hostname[0] value=a\\ b\ncmd=put kvsname=k key=-allgather-0 "
        "value=ff\n"
        "cmd=get kvsname=k key=hostname[0]\nmcmd=spawn\ntotspawns=1\nspawnssofar=1\nendcmd\n"
        "cmd=lookup_name service=s\ncmd=barrier_in\ncmd=abort exitcode=3\ncmd=finalize\n";
    static const struct pmi_handlers handlers = {count_call, fence,   refused,
                                                 aborted,    refused, count_call};

    calls = 0;
    for (int round = 0; round < 5 * ROUNDS; round++) {
        struct pmi_settings settings = {"k", "(vector,(0,1,1))", 1, round % 2, false};
        struct pmi_server *server = pmi_server_create(loop, &settings, &handlers, nullptr);
        size_t size = strlen(dialogue);
        char *lines = damage_bytes(dialogue, &size);
        int rank, socket = receive_only(lines, size, &rank);
        pmi_client_end(pmi_client_create(server, socket, 0, "place", nullptr));
        check_answers(rank);
        pmi_server_destroy(server);
        close(rank);
        free(lines);
    }
    assert_true(calls > ROUNDS);
}

/* The damage falls on the whole hello, or on its end, where the identity is. */
TEST(damaged_hellos_and_identities)
{
    enum { TAIL = 80 };
    SSL *client = psk_call(&(struct psk_caller){"abcdefghij.0", PSK_SITE, 1}, "0123456789abcdef");
    BIO *sent = xcheck(BIO_new(BIO_s_mem()));
    char *sound;
    size_t accepted = 0;

    SSL_set_bio(client, xcheck(BIO_new(BIO_s_mem())), sent);
    SSL_connect(client);
    const size_t length = (size_t)BIO_get_mem_data(sent, &sound);
    for (int round = 0; round < 5 * ROUNDS; round++) {
        struct psk_caller caller;
        size_t size = length;
        char *hello =
            round % 2 ? damage_bytes(sound, &size) : memcpy(xcalloc(size, 1), sound, size);
        if (round % 2 == 0)
            hello[size - 1 - random_below(TAIL)] = RANDOM_OF("/. \n\xffs");
        if (psk_inspect_hello(hello, size, &caller) == PSK_HELLO_CALL) {
            assert_true(caller.job[0] != '.' && !strpbrk(caller.job, "/ \n\xff"));
            assert_in_range(strlen(caller.job), 1, JOB_NAME_MAX - 1);
            accepted++;
        }
        free(hello);
    }
    assert_in_range(accepted, ROUNDS, 4 * ROUNDS);
    SSL_free(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_frames_of_links_and_ranks),
        cmocka_unit_test(damaged_pmi_lines),
        cmocka_unit_test(damaged_hellos_and_identities),
    };

    loop = loop_create();
    int failed = cmocka_run_group_tests(tests, nullptr, nullptr);
    event_base_free(loop);
    return failed;
}
