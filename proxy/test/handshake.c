#include "proxy/test/handshake.h"

#include "proxy/test/fixture.h"

#include <openssl/err.h>
#include <sys/socket.h>
#include <unistd.h>

static bool shake_hands(SSL *client, SSL *server)
{
    char byte;

    for (int flight = 0; flight < 4; flight++) {
        SSL_do_handshake(client);
        ERR_clear_error();
        SSL_accept(server);
        ERR_clear_error();
    }
    /* Reading takes in any session ticket. */
    return SSL_is_init_finished(client) && SSL_is_init_finished(server)
           && SSL_write(server, "x", 1) == 1 && SSL_read(client, &byte, 1) == 1;
}

static void note_terms(SSL *client, struct outcome *outcome)
{
    const unsigned char *protocol;
    unsigned length;

    SSL_get0_alpn_selected(client, &protocol, &length);
    snprintf(outcome->terms, sizeof outcome->terms, "%s %s %s %.*s %s", SSL_get_version(client),
             SSL_get_cipher_name(client), OBJ_nid2sn((int)SSL_get_negotiated_group(client)),
             (int)length, protocol ? (const char *)protocol : "",
             SSL_SESSION_is_resumable(SSL_get_session(client)) ? "resumable" : "once");
}

struct outcome meet(struct meeting meeting)
{
    struct outcome outcome = {};
    SSL_CTX *site = gsi_server_context(meeting.host, &outcome.refusal);
    SSL_CTX *home = gsi_client_context(meeting.user ? meeting.user : meeting.host,
                                       meeting.client_trust, &outcome.refusal);
    int ends[2];

    assert_string_equal(outcome.refusal.text, "");
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    SSL *server = SSL_new(site);
    SSL *client = gsi_client_connection(home, meeting.host_name ? meeting.host_name : "127.0.0.1",
                                        meeting.host_subject);
    SSL_CTX_free(site);
    SSL_CTX_free(home);
    if (!meeting.user)
        SSL_certs_clear(client);
    SSL_set_fd(client, ends[0]);
    SSL_set_fd(server, ends[1]);
    outcome.connected = shake_hands(client, server);
    assert_int_equal(outcome.connected, gsi_client_refusal(client) == nullptr);
    if (outcome.connected) {
        note_terms(client, &outcome);
        outcome.admitted =
            gsi_verify_user(server, meeting.site_trust ? meeting.site_trust : "trust",
                            &outcome.user, &outcome.refusal)
            == 0;
        assert_int_equal(ERR_peek_error(), 0);
    } else {
        error_format(&outcome.refusal, "%s", gsi_client_refusal(client));
    }
    SSL_free(client);
    SSL_free(server);
    close(ends[0]);
    close(ends[1]);
    return outcome;
}
