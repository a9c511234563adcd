#include "transport/overlay/psk.h"

#include "common/io/tls_groups.h"
#include "common/util/memory.h"
#include "common/util/text.h"

#include <openssl/err.h>
#include <string.h>

/* An identity reads "gridrun JOB ROLE+INDEX", as in "gridrun k3x9q2mfa1.0 s1". */
static const char identity_prefix[] = "gridrun ";
enum { IDENTITY_MAX = 96 };

struct handshake {
    struct psk_caller caller;
    char key[PSK_KEY_TEXT];
    psk_key_finder *find_key;
    void *context;
};

static SSL_CTX *shared_context;
static int handshake_slot;

static bool parse_identity(const char *identity, struct psk_caller *caller)
{
    if (!identity || !text_after(identity, identity_prefix))
        return false;
    const char *job = identity + strlen(identity_prefix), *role = strchr(job, ' ');
    if (!role || role - job >= JOB_NAME_MAX || !role[1])
        return false;
    *caller = (struct psk_caller){.role = (enum psk_role)role[1],
                                  .index = (unsigned)strtoul(role + 2, nullptr, 10)};
    memcpy(caller->job, job, (size_t)(role - job));
    return job_name_is_valid(caller->job);
}

static unsigned copy_key(const char *key, unsigned char *into, unsigned room)
{
    size_t length = key ? strlen(key) : 0;

    if (!length || length > room)
        return 0;
    memcpy(into, key, length); // NOLINT(bugprone-not-null-terminated-result)
    return (unsigned)length;
}

static unsigned offer_key(SSL *connection, const char *, char *identity, unsigned identity_room,
                          unsigned char *key, unsigned key_room)
{
    const struct handshake *handshake = SSL_get_ex_data(connection, handshake_slot);
    const struct psk_caller *caller = &handshake->caller;

    snprintf(identity, identity_room, "%s%s %c%u", identity_prefix, caller->job, caller->role,
             caller->index);
    return copy_key(handshake->key, key, key_room);
}

static unsigned look_up_key(SSL *connection, const char *identity, unsigned char *key,
                            unsigned key_room)
{
    struct handshake *handshake = SSL_get_ex_data(connection, handshake_slot);

    if (!parse_identity(identity, &handshake->caller))
        return 0;
    return copy_key(handshake->find_key(handshake->context, &handshake->caller), key, key_room);
}

static void free_handshake(void *, void *handshake, CRYPTO_EX_DATA *, int, long, void *)
{
    if (handshake)
        explicit_bzero(handshake, sizeof(struct handshake));
    free(handshake);
}

/* The extension holds: the list's length (2 bytes), the first identity's (2), and that identity. */
static int read_offered_identity(SSL *connection, int *, void *)
{
    struct handshake *handshake = SSL_get_ex_data(connection, handshake_slot);
    const unsigned char *offer;
    char identity[IDENTITY_MAX] = "";
    size_t size;

    if (handshake->find_key)
        return SSL_CLIENT_HELLO_SUCCESS;
    if (SSL_client_hello_get0_ext(connection, TLSEXT_TYPE_psk, &offer, &size) && size > 4) {
        size_t length = (size_t)offer[2] << 8 | offer[3];
        if (length <= size - 4 && length < sizeof identity)
            memcpy(identity, offer + 4, length);
    }
    if (!parse_identity(identity, &handshake->caller))
        handshake->caller.job[0] = '\0';
    return SSL_CLIENT_HELLO_RETRY;
}

void psk_prepare(void)
{
    if (shared_context)
        return;
    /* The context has no certificate and trusts none, so a handshake without the key cannot
     * finish. */
    shared_context = xcheck(SSL_CTX_new(TLS_method()));
    handshake_slot = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, free_handshake);
    SSL_CTX_set_min_proto_version(shared_context, TLS1_3_VERSION);
    /* OpenSSL ties such keys to SHA-256, and ignores them under any other suite. */
    SSL_CTX_set_ciphersuites(shared_context, "TLS_AES_128_GCM_SHA256");
    tls_groups_set(shared_context);
    SSL_CTX_set_num_tickets(shared_context, 0);
    SSL_CTX_set_session_cache_mode(shared_context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(shared_context, SSL_OP_NO_TICKET);
    SSL_CTX_set_client_hello_cb(shared_context, read_offered_identity, nullptr);
}

static SSL *create_connection(struct handshake **handshake)
{
    psk_prepare();
    SSL *connection = xcheck(SSL_new(shared_context));
    *handshake = xcalloc(1, sizeof **handshake);
    SSL_set_ex_data(connection, handshake_slot, *handshake);
    return connection;
}

SSL *psk_call(const struct psk_caller *caller, const char *key)
{
    struct handshake *handshake;
    SSL *connection = create_connection(&handshake);

    handshake->caller = *caller;
    snprintf(handshake->key, sizeof handshake->key, "%s", key);
    SSL_set_verify(connection, SSL_VERIFY_PEER, nullptr);
    SSL_set_psk_client_callback(connection, offer_key);
    SSL_set_connect_state(connection);
    return connection;
}

SSL *psk_answer(psk_key_finder *find_key, void *context)
{
    struct handshake *handshake;
    SSL *connection = create_connection(&handshake);

    handshake->find_key = find_key;
    handshake->context = context;
    SSL_set_psk_server_callback(connection, look_up_key);
    SSL_set_accept_state(connection);
    return connection;
}

const struct psk_caller *psk_authenticated(SSL *connection)
{
    struct handshake *handshake = SSL_get_ex_data(connection, handshake_slot);

    return SSL_is_init_finished(connection) && SSL_session_reused(connection) ? &handshake->caller
                                                                              : nullptr;
}

enum psk_hello psk_inspect_hello(const void *bytes, size_t size, struct psk_caller *caller)
{
    struct handshake *handshake;
    SSL *connection = create_connection(&handshake);
    BIO *input = xcheck(BIO_new_mem_buf(bytes, (int)size));

    BIO_set_mem_eof_return(input, -1);
    SSL_set_bio(connection, input, xcheck(BIO_new(BIO_s_null())));
    int outcome = SSL_get_error(connection, SSL_accept(connection));
    *caller = handshake->caller;
    SSL_free(connection);
    ERR_clear_error();
    if (outcome == SSL_ERROR_WANT_READ)
        return PSK_HELLO_INCOMPLETE;
    return caller->job[0] ? PSK_HELLO_CALL : PSK_HELLO_OTHER;
}

static const char *rehearsal_key(void *key, const struct psk_caller *)
{
    return key;
}

void psk_rehearse(void)
{
    static char key[] = "not a secret";
    SSL *caller = psk_call(&(struct psk_caller){.job = "rehearsal", .role = PSK_NODE}, key);
    SSL *answerer = psk_answer(rehearsal_key, key);
    BIO *near, *far;

    if (BIO_new_bio_pair(&near, 0, &far, 0)) {
        SSL_set_bio(caller, near, near);
        SSL_set_bio(answerer, far, far);
        for (int flight = 0; flight < 4; flight++)
            SSL_do_handshake(flight % 2 ? answerer : caller);
    }
    SSL_free(caller);
    SSL_free(answerer);
    ERR_clear_error();
}
