/* Whom a site admits, and as whom. */
#include "proxy/test/fixture.h"
#include "proxy/test/handshake.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/chain.h"
#include "proxy/delegation.h"
#include "proxy/gridmap.h"
#include "proxy/key.h"
#include "proxy/pem.h"
#include "proxy/temporary_ca.h"
#include "proxy/trust.h"

#include <openssl/x509v3.h>
#include <sys/wait.h>
#include <unistd.h>

#define SUBJECT "/O=Test/CN=Test User"

static struct credential *ca, *user, *host;
static struct error err;

static int begin(void **state)
{
    int result = fixture_begin(state);

    ca = make_ca("/O=Test/CN=Test CA", nullptr);
    user = make_user(SUBJECT, ca);
    host = make_host("/O=Test/CN=site", "127.0.0.1", ca);
    trust(ca, "/O=Test/*");
    return result < 0 ? -1 : trust_add("home", ca->certificate, nullptr, &err);
}

static struct outcome present(const struct credential *credential)
{
    struct outcome outcome =
        meet((struct meeting){.user = credential, .host = host, .client_trust = "home"});

    assert_true(outcome.connected);
    return outcome;
}

static void assert_admitted(const struct credential *credential, const char *subject, bool may_act)
{
    struct outcome outcome = present(credential);

    assert_string_equal(outcome.refusal.text, "");
    assert_true(outcome.admitted);
    assert_string_equal(outcome.user.subject, subject);
    assert_int_equal(outcome.user.may_act, may_act);
}

static void assert_refused(const struct credential *credential, const char *reason)
{
    struct outcome outcome = present(credential);

    assert_false(outcome.admitted);
    assert_false(outcome.user.may_act);
    assert_contains(outcome.refusal.text, reason);
}

static void the_cheapest_terms_are_agreed(void **)
{
    assert_string_equal(present(user).terms, "TLSv1.3 TLS_AES_128_GCM_SHA256 X25519 h2 once");
}

static void a_credential_expires_with_the_earliest_of_its_chain(void **)
{
    redate(user, ca, -100, 600);
    struct credential *proxy = make_proxy(user, PROXY_FULL, -1);
    redate(proxy, user, -100, 6000);
    assert_int_equal(present(proxy).user.expiry, certificate_expiry(user->certificate));
    assert_int_equal(credential_expiry(proxy), certificate_expiry(user->certificate));
    redate(ca, ca, -100, 300);
    trust(ca, "/O=Test/*");
    assert_int_equal(present(proxy).user.expiry, certificate_expiry(ca->certificate));
}

static void full_proxies_act_as_the_user(void **)
{
    struct credential *proxy = make_proxy(user, PROXY_FULL, -1);

    assert_admitted(user, SUBJECT, true);
    assert_admitted(proxy, SUBJECT, true);
    assert_admitted(make_proxy(proxy, PROXY_FULL, -1), SUBJECT, true);
}

/* A proxy of `signer` that was made without looking at the policy or path length of any above. */
static struct credential *make_unchecked_proxy(const struct credential *signer)
{
    struct credential bare = {.certificate = X509_dup(signer->certificate), .key = signer->key};
    int policy = X509_get_ext_by_NID(bare.certificate, NID_proxyCertInfo, -1);

    X509_EXTENSION_free(X509_delete_ext(bare.certificate, policy));
    struct credential *proxy = make_proxy(&bare, PROXY_FULL, -1);
    X509_free(bare.certificate);
    X509_free(sk_X509_pop(proxy->issuers));
    for (int i = 0; i < credential_length(signer); i++)
        X509_add_cert(proxy->issuers, credential_at(signer, i), X509_ADD_FLAG_UP_REF);
    assert_int_equal(proxy_kind_of(proxy->certificate), PROXY_FULL);
    return proxy;
}

static void other_proxies_and_their_children_may_not_act(void **)
{
    for (enum proxy_kind kind = PROXY_LIMITED; kind <= PROXY_RESTRICTED; kind++) {
        struct credential *proxy = make_proxy(user, kind, -1);
        assert_int_equal(proxy_kind_of(proxy->certificate), kind);
        assert_admitted(proxy, SUBJECT, false);
        assert_admitted(make_unchecked_proxy(proxy), SUBJECT, false);
    }
}

static void path_length_is_enforced(void **)
{
    struct credential *child = make_proxy(make_proxy(user, PROXY_FULL, 1), PROXY_FULL, -1);
    struct proxy_order order = {
        .kind = PROXY_FULL, .expiry = time(nullptr) + 60, .path_length = -1};

    assert_admitted(child, SUBJECT, true);
    assert_null(proxy_sign(child, user->key, &order, &err));
    assert_contains(err.text, "path length of 1");
    assert_refused(make_unchecked_proxy(child), "path length");
    assert_refused(make_unchecked_proxy(make_proxy(user, PROXY_FULL, 0)), "path length");
}

static void a_user_cannot_vouch_for_another_subject(void **)
{
    struct credential *other = make_user("/O=Test/CN=Other", ca);
    struct credential *proxy = make_proxy(user, PROXY_FULL, -1);

    assert_refused(make_user("/O=Test/CN=Other", user), "does not verify");
    X509_set_subject_name(proxy->certificate, X509_get_subject_name(other->certificate));
    sign_again(proxy, user);
    assert_refused(proxy, "subject name violation");
    proxy = make_proxy(other, PROXY_FULL, -1);
    sign_again(proxy, user);
    assert_refused(proxy, "signature failure");
}

static void dates_are_explained(void **)
{
    struct credential *proxy = make_proxy(user, PROXY_FULL, -1);

    redate(proxy, user, -20000, -3L * SECONDS_PER_HOUR);
    assert_refused(proxy, "the proxy expired 3 hours ago");
    assert_string_equal(present(proxy).user.subject, SUBJECT);
    redate(proxy, user, 20 * 60 + 10, 20000);
    assert_refused(proxy, "another 20 minutes by the site's clock, which suggests clock skew");
    redate(user, ca, -900000, -5L * SECONDS_PER_DAY);
    assert_refused(user, "\"" SUBJECT "\" expired 5 days ago");
}

static void strangers_are_told_why(void **)
{
    struct credential *orphan = make_proxy(user, PROXY_FULL, -1);

    assert_refused(nullptr, "no certificate was presented");
    assert_refused(make_user(SUBJECT, make_ca("/O=Far/CN=CA", nullptr)),
                   "unknown CA, \"/O=Far/CN=CA\"");
    assert_refused(make_user(SUBJECT, make_ca("/O=Test/CN=Test CA", nullptr)), "of the same name");
    assert_refused(host, "not meant for a TLS client");
    X509_free(sk_X509_pop(orphan->issuers));
    assert_refused(orphan, "without the certificate that signed it");
    write_trust_file(ca, "0", "not a certificate");
    assert_refused(user, "must mend the trust folder");
}

static void overlong_chains_and_ambiguous_subjects_are_refused(void **)
{
    struct credential *proxy = user;
    X509_NAME *subject = X509_get_subject_name(user->certificate);

    for (int i = 0; i <= CHAIN_MAX_LENGTH; i++)
        proxy = make_proxy(proxy, PROXY_FULL, -1);
    assert_refused(proxy, "more than 32 certificates");
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (unsigned char *)"a\\", -1, -1, 0);
    sign_again(user, ca);
    assert_refused(user, "backslash");
    X509_NAME_ENTRY_free(
        X509_NAME_delete_entry(subject = X509_get_subject_name(user->certificate), 2));
    for (int i = 0; i < 100; i++)
        X509_NAME_add_entry_by_txt(subject, "OU", MBSTRING_ASC, (unsigned char *)"0123456789", -1,
                                   -1, 0);
    sign_again(user, ca);
    assert_refused(user, "longer than");
}

static void revocation_reaches_through_proxies_and_cas(void **)
{
    struct credential *branch = make_ca("/O=Test/CN=Branch CA", ca);
    struct credential *member = make_user("/O=Test/CN=Member", branch);
    struct credential *proxy = make_proxy(member, PROXY_FULL, -1);

    publish_crl(ca, user, 1000);
    assert_refused(make_proxy(user, PROXY_FULL, -1), "\"" SUBJECT "\" was revoked on 2");
    assert_admitted(proxy, "/O=Test/CN=Member", true);
    publish_crl(branch, member, 1000);
    assert_refused(proxy, "\"/O=Test/CN=Member\" was revoked");
    publish_crl(branch, nullptr, 1000);
    publish_crl(ca, branch, 1000);
    assert_refused(proxy, "the CA \"/O=Test/CN=Branch CA\" was revoked");
    publish_crl(ca, ca, 1000);
    assert_refused(user, "the CA \"/O=Test/CN=Test CA\" was revoked");
}

static void a_bad_crl_admits_nobody(void **)
{
    publish_crl(ca, nullptr, -3L * SECONDS_PER_DAY);
    assert_refused(user, "the CRL of the CA \"/O=Test/CN=Test CA\" expired 3 days ago");
    publish_crl(make_ca("/O=Test/CN=Test CA", nullptr), nullptr, 1000);
    assert_refused(user, "not signed by this CA");
    write_trust_file(ca, "r0", "");
    assert_refused(user, "the CRL is damaged");
    publish_crl(ca, nullptr, 1000);
    assert_admitted(user, SUBJECT, true);
}

static void a_ca_signs_only_what_its_policy_covers(void **)
{
    struct credential *branch = make_ca("/O=Test/CN=Branch CA", ca);
    struct credential *outsider = make_user("/O=Other/CN=X", branch);

    assert_refused(make_user("/O=Other/CN=X", ca), "does not cover \"/O=Other/CN=X\"");
    assert_refused(make_user("/O=Test\\/CN=X/CN=Y", ca), "does not cover");
    assert_refused(outsider, "does not cover");
    trust(branch, "/O=Other/*");
    assert_admitted(outsider, "/O=Other/CN=X", true);
    /* Another CA of the same name, which the folder does not hold, does not get that policy. */
    assert_refused(make_user("/O=Other/CN=X", make_ca("/O=Test/CN=Branch CA", ca)),
                   "does not cover");
    write_trust_file(ca, "signing_policy", "access_id_CA X509 '/O=Test/CN=Test CA");
    assert_refused(user, ".signing_policy: a word or a closing quote is missing");
}

static void only_a_lone_ca_needs_no_policy(void **)
{
    char *path = trust_path("trust", X509_get_subject_name(ca->certificate), "0");

    file_remove_tree("trust");
    trust(ca, nullptr);
    assert_int_equal(link(path, "trust/01234567.0"), 0);
    assert_admitted(make_user("/O=Other/CN=X", ca), "/O=Other/CN=X", true);
    trust(make_ca("/O=Far/CN=CA", nullptr), "/O=Far/*");
    assert_refused(user, "has no signing policy");
    free(path);
}

static void a_delegated_proxy_is_limited(void **)
{
    struct credential *signer = make_proxy(user, PROXY_FULL, -1);

    for (int rsa = 0; rsa <= 1; rsa++) {
        char *request;
        EVP_PKEY *key = delegation_request(rsa, &request);
        char *chain = delegation_sign(signer, request, &err);
        char *text = delegation_accept(key, chain, &err);
        assert_null(strstr(request, "PRIVATE"));
        assert_null(strstr(chain, "PRIVATE"));
        write_text("delegated", text);
        struct credential *delegated = keep(credential_load_proxy("delegated", &err));
        assert_true(EVP_PKEY_is_a(delegated->key, rsa ? "RSA" : "EC"));
        assert_int_equal(credential_expiry(delegated), credential_expiry(signer));
        assert_admitted(delegated, SUBJECT, false);
        assert_null(delegation_accept(user->key, chain, &err));
        assert_null(delegation_accept(key, "", &err));
        chain[strlen(chain) - 100] = '\0';
        assert_null(delegation_accept(key, chain, &err));
        secret_free(text);
        free(chain);
        free(request);
        EVP_PKEY_free(key);
    }
}

static void nothing_is_delegated_to_a_bad_key(void **)
{
    EVP_PKEY *weak = key_create_rsa(1024);
    BIO *writer = pem_writer();

    pem_add_public_key(writer, weak);
    char *request = pem_finish(writer);
    assert_null(delegation_sign(user, request, &err));
    assert_contains(err.text, "too weak");
    assert_null(delegation_sign(user, "hello", &err));
    assert_contains(err.text, "no sound public key");
    free(request);
    EVP_PKEY_free(weak);
}

static void a_throwaway_site_admits_its_own_user_alone(void **)
{
    char *account;

    assert_int_equal(folder_create("a:b", 0700, &err), 0);
    struct meeting meeting = {.user = keep(throwaway_create("a:b", "someone", &err)),
                              .client_trust = "a:b/certificates",
                              .site_trust = "a:b/certificates"};
    meeting.host = keep(credential_load_host("a:b/hostcert.pem", "a:b/hostkey.pem", &err));
    struct outcome outcome = meet(meeting);
    assert_true(outcome.admitted && outcome.user.may_act);
    assert_int_equal(gridmap_lookup("a:b/grid-mapfile", outcome.user.subject, &account, &err), 1);
    assert_string_equal(account, "someone");
    free(account);
    meeting.user = make_proxy(meeting.user, PROXY_LIMITED, -1);
    assert_true(meet(meeting).admitted);
    meeting.user = keep(throwaway_create(".", "someone", &err));
    assert_false(meet(meeting).admitted);
}

static void write_hello_random(SSL_CTX *context, int fd)
{
    unsigned char random[SSL3_RANDOM_SIZE];
    SSL *connection = SSL_new(context);

    SSL_set_bio(connection, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_connect(connection);
    SSL_get_client_random(connection, random, sizeof random);
    _exit(file_write_all(fd, random, sizeof random) < 0);
}

static void children_of_a_warm_listener_share_no_randomness(void **)
{
    SSL_CTX *context = gsi_server_context(host, &err);
    unsigned char random[2][SSL3_RANDOM_SIZE];
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    for (int i = 0; i < 2; i++)
        if (fork() == 0)
            write_hello_random(context, ends[1]);
    close(ends[1]);
    assert_int_equal(file_read_all(ends[0], random, sizeof random), 0);
    assert_memory_not_equal(random[0], random[1], SSL3_RANDOM_SIZE);
    while (wait(nullptr) > 0)
        continue;
    close(ends[0]);
    SSL_CTX_free(context);
}

#define SITE_TEST(test) cmocka_unit_test_setup_teardown(test, begin, fixture_end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SITE_TEST(the_cheapest_terms_are_agreed),
        SITE_TEST(a_credential_expires_with_the_earliest_of_its_chain),
        SITE_TEST(full_proxies_act_as_the_user),
        SITE_TEST(other_proxies_and_their_children_may_not_act),
        SITE_TEST(path_length_is_enforced),
        SITE_TEST(a_user_cannot_vouch_for_another_subject),
        SITE_TEST(dates_are_explained),
        SITE_TEST(strangers_are_told_why),
        SITE_TEST(overlong_chains_and_ambiguous_subjects_are_refused),
        SITE_TEST(revocation_reaches_through_proxies_and_cas),
        SITE_TEST(a_bad_crl_admits_nobody),
        SITE_TEST(a_ca_signs_only_what_its_policy_covers),
        SITE_TEST(only_a_lone_ca_needs_no_policy),
        SITE_TEST(a_delegated_proxy_is_limited),
        SITE_TEST(nothing_is_delegated_to_a_bad_key),
        SITE_TEST(a_throwaway_site_admits_its_own_user_alone),
        SITE_TEST(children_of_a_warm_listener_share_no_randomness),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
