#include "transport/overlay/psk.h"

#include "common/test/unit.h"
#include "common/util/memory.h"

static const struct psk_caller caller = {"k3x9q2mfa1.0", PSK_SITE, 7};

static const char *find_key(void *, const struct psk_caller *who)
{
    return who->role == PSK_SITE ? "the right key" : nullptr;
}

/* Returns whether both ends accepted the other. Takes both. */
static bool meet(SSL *client, SSL *server)
{
    BIO *near, *far;

    BIO_new_bio_pair(&near, 0, &far, 0);
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    for (int flight = 0; flight < 4; flight++) {
        SSL_do_handshake(client);
        SSL_do_handshake(server);
    }
    const struct psk_caller *who = psk_authenticated(server);
    bool accepted = who && who->index == caller.index;
    assert_int_equal(psk_authenticated(client) != nullptr, accepted);
    SSL_free(client);
    SSL_free(server);
    return accepted;
}

static bool shake_hands(SSL *client)
{
    return meet(client, psk_answer(find_key, nullptr));
}

static SSL *limited_to(const char *groups, SSL *connection)
{
    assert_true(SSL_set1_groups_list(connection, groups));
    return connection;
}

TEST(either_end_may_have_only_one_of_the_groups)
{
    static const char *const groups[] = {"P-256", "X25519"};

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        assert_true(shake_hands(limited_to(groups[i], psk_call(&caller, "the right key"))));
        assert_true(meet(psk_call(&caller, "the right key"),
                         limited_to(groups[i], psk_answer(find_key, nullptr))));
    }
}

static SSL *ordinary_client(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *client = SSL_new(context);

    SSL_CTX_free(context);
    SSL_set_connect_state(client);
    return client;
}

TEST(only_the_key_for_the_role_is_accepted)
{
    assert_true(shake_hands(psk_call(&caller, "the right key")));
    assert_false(shake_hands(psk_call(&caller, "another key")));
    assert_false(shake_hands(psk_call(&(struct psk_caller){"j", PSK_NODE, 7}, "the right key")));
    assert_false(shake_hands(ordinary_client()));
}

/* Every start of the hello must read as incomplete. Takes the client. */
static enum psk_hello inspect(SSL *client, struct psk_caller *found)
{
    BIO *sent = BIO_new(BIO_s_mem());
    char *hello;

    SSL_set_bio(client, BIO_new(BIO_s_mem()), sent);
    SSL_do_handshake(client);
    size_t size = (size_t)BIO_get_mem_data(sent, &hello);
    for (size_t part = 1; part < size; part += 13)
        assert_int_equal(psk_inspect_hello(hello, part, found), PSK_HELLO_INCOMPLETE);
    enum psk_hello kind = psk_inspect_hello(hello, size, found);
    SSL_free(client);
    return kind;
}

TEST(the_job_is_read_from_the_hello)
{
    struct psk_caller found;

    assert_int_equal(inspect(psk_call(&caller, "key"), &found), PSK_HELLO_CALL);
    assert_string_equal(found.job, caller.job);
    assert_int_equal(inspect(ordinary_client(), &found), PSK_HELLO_OTHER);
    assert_int_equal(inspect(psk_call(&(struct psk_caller){"../x", PSK_SITE, 0}, "key"), &found),
                     PSK_HELLO_OTHER);
    assert_int_equal(psk_inspect_hello("GET / HTTP/1.1\r\n", 16, &found), PSK_HELLO_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_key_for_the_role_is_accepted),
        cmocka_unit_test(either_end_may_have_only_one_of_the_groups),
        cmocka_unit_test(the_job_is_read_from_the_hello),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
