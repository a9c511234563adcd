#include "proxy/gsi.h"

#include "common/io/tls_groups.h"
#include "common/util/memory.h"
#include "proxy/certificate.h"
#include "proxy/chain.h"
#include "proxy/host_name.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/places.h"
#include "proxy/proxy.h"
#include "proxy/subject.h"

#include <openssl/err.h>
#include <string.h>

static const unsigned char http2[] = {2, 'h', '2'};

/* Attached to a client's connection. */
struct expectation {
    struct error refusal;
    bool is_subject;
    char name[];
};

static int trust_slot = -1, expectation_slot = -1;

static void free_attached(void *, void *attached, CRYPTO_EX_DATA *, int, long, void *)
{
    free(attached);
}

static SSL_CTX *create_context(const struct credential *credential, struct error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());

    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION)
        || !SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                              "TLS_CHACHA20_POLY1305_SHA256")
        || !tls_groups_set(context)
        || !SSL_CTX_use_cert_and_key(context, credential->certificate, credential->key,
                                     credential->issuers, 1)) {
        error_format(err, "cannot use \"%s\" for TLS: %s",
                     name_of_subject(credential->certificate).text, openssl_reason());
        SSL_CTX_free(context);
        return nullptr;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    return context;
}

static int check_site_name(X509 *certificate, struct expectation *expected)
{
    struct error *err = &expected->refusal;

    if (!expected->is_subject)
        return host_name_verify(certificate, expected->name, err);
    if (name_check(X509_get_subject_name(certificate), err) < 0)
        return -1;
    if (subject_equal(name_of_subject(certificate).text, expected->name))
        return 0;
    return error_set(err,
                     "the host certificate is for \"%s\", not for the subject \"%s\"; check the "
                     "contact",
                     name_of_subject(certificate).text, expected->name);
}

static int verify_site(X509_STORE_CTX *store, void *trust)
{
    SSL *connection = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct expectation *expected = SSL_get_ex_data(connection, expectation_slot);
    X509 *leaf = X509_STORE_CTX_get0_cert(store);

    if (expected
        && chain_verify_host(leaf, X509_STORE_CTX_get0_untrusted(store), trust, &expected->refusal)
               == 0
        && check_site_name(leaf, expected) == 0) {
        expected->refusal.text[0] = '\0';
        return 1;
    }
    X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return 0;
}

SSL_CTX *gsi_client_context(const struct credential *credential, const char *trust,
                            struct error *err)
{
    SSL_CTX *context = create_context(credential, err);

    if (!context)
        return nullptr;
    if (trust_slot < 0) {
        trust_slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, free_attached);
        expectation_slot = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, free_attached);
    }
    char *chosen = trust ? xstrdup(trust) : place_of_trust();
    SSL_CTX_set_ex_data(context, trust_slot, chosen);
    SSL_CTX_set_cert_verify_callback(context, verify_site, chosen);
    SSL_CTX_set_alpn_protos(context, http2, sizeof http2);
    return context;
}

SSL *gsi_client_connection(SSL_CTX *context, const char *host, const char *subject)
{
    SSL *connection = xcheck(SSL_new(context));
    const char *name = subject ? subject : host;
    struct expectation *expected = xcalloc(1, sizeof *expected + strlen(name) + 1);

    expected->is_subject = subject != nullptr;
    memcpy(expected->name, name, strlen(name) + 1);
    SSL_set_ex_data(connection, expectation_slot, expected);
    if (host && !host_is_address(host) && !SSL_set_tlsext_host_name(connection, host))
        ERR_clear_error();
    SSL_set_connect_state(connection);
    return connection;
}

const char *gsi_client_refusal(const SSL *connection)
{
    const struct expectation *expected = SSL_get_ex_data(connection, expectation_slot);

    return expected && expected->refusal.text[0] ? expected->refusal.text : nullptr;
}

static int verify_later(X509_STORE_CTX *, void *)
{
    return 1;
}

static int choose_protocol(SSL *, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned size, void *)
{
    int outcome =
        SSL_select_next_proto((unsigned char **)chosen, length, http2, sizeof http2, offered, size);

    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/* OpenSSL finds its algorithms, codecs and random state on first use. A handshake with ourselves
 * does that once, before the preauth server forks, and not in every child. A child reseeds by
 * itself. */
static void warm_up(SSL_CTX *context)
{
    SSL *client = xcheck(SSL_new(context)), *server = xcheck(SSL_new(context));
    BIO *near = nullptr, *far = nullptr;

    BIO_new_bio_pair(&near, 0, &far, 0);
    SSL_set_bio(client, near, xcheck(near));
    SSL_set_bio(server, far, far);
    for (int flight = 0; flight < 2; flight++) {
        SSL_connect(client);
        SSL_accept(server);
    }
    SSL_free(client);
    SSL_free(server);
    /* Users' keys are RSA even where the host's is not, and SHA-1 names the trust folder's files.
     */
    EVP_SIGNATURE_free(EVP_SIGNATURE_fetch(nullptr, "RSA", nullptr));
    EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(nullptr, "RSA", nullptr));
    EVP_MD_free(EVP_MD_fetch(nullptr, "SHA1", nullptr));
    ERR_clear_error();
}

SSL_CTX *gsi_server_context(const struct credential *host, struct error *err)
{
    SSL_CTX *context = create_context(host, err);

    if (!context)
        return nullptr;
    SSL_CTX_set_cert_verify_callback(context, verify_later, nullptr);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
    warm_up(context);
    return context;
}

/* The certificate of the user that an unverified chain claims to be from. */
static const X509 *claimant(const X509 *leaf, STACK_OF(X509) * issuers)
{
    for (int i = 0; i < sk_X509_num(issuers) && proxy_kind_of(leaf) != PROXY_NONE; i++)
        leaf = sk_X509_value(issuers, i);
    return leaf;
}

int gsi_verify_user(SSL *connection, const char *trust, struct gsi_user *user, struct error *err)
{
    X509 *leaf = SSL_get0_peer_certificate(connection);
    STACK_OF(X509) *issuers = SSL_get_peer_cert_chain(connection);
    struct chain_user verified;

    *user = (struct gsi_user){};
    if (!leaf || !SSL_is_init_finished(connection))
        return error_set(err, "no certificate was presented; make a proxy with gridproxy init, "
                              "and connect with it");
    int result = chain_verify_user(leaf, issuers, trust, &verified, err);
    snprintf(user->subject, sizeof user->subject, "%s",
             name_of_subject(result == 0 ? verified.certificate : claimant(leaf, issuers)).text);
    user->may_act = result == 0 && verified.may_act;
    user->expiry = result == 0 ? verified.expiry : 0;
    ERR_clear_error();
    return result;
}
