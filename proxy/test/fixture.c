#include "proxy/test/fixture.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/trust.h"

#include <openssl/x509v3.h>
#include <unistd.h>

enum { LIFETIME = 100 * SECONDS_PER_DAY };

static struct credential **kept;
static size_t kept_count;
static struct error err;

int fixture_begin(void **state)
{
    const char *temporary = getenv("TMPDIR");

    *state = xasprintf("%s/gridrun-proxy.XXXXXX", temporary ? temporary : "/tmp");
    setenv("X509_CERT_DIR", "trust", 1);
    setenv("SSL_CERT_DIR", "system", 1);
    setenv("SSL_CERT_FILE", "system.pem", 1);
    return mkdtemp(*state) ? chdir(*state) : -1;
}

int fixture_end(void **state)
{
    while (kept_count > 0)
        credential_destroy(kept[--kept_count]);
    free(kept);
    kept = nullptr;
    file_remove_tree(*state);
    free(*state);
    return chdir("/");
}

struct credential *keep(struct credential *credential)
{
    assert_non_null(credential);
    *ARRAY_APPEND(kept, kept_count) = credential;
    return credential;
}

static struct credential *wrap(X509 *certificate, EVP_PKEY *key, const struct credential *issuer)
{
    struct credential *made = keep(xcalloc(1, sizeof *made));

    assert_non_null(certificate);
    made->certificate = certificate_reread(certificate);
    made->key = key;
    made->issuers = sk_X509_new_null();
    for (int i = 0; issuer && i < credential_length(issuer); i++)
        X509_add_cert(made->issuers, credential_at(issuer, i),
                      X509_ADD_FLAG_UP_REF | X509_ADD_FLAG_NO_SS);
    return made;
}

static struct credential *issue(enum certificate_role role, const char *subject,
                                const struct strv *hosts, const struct credential *issuer)
{
    X509_NAME *name = name_parse(subject, &err);
    struct certificate_order order = {role, name, key_create_p256(), time(nullptr) + LIFETIME,
                                      hosts};

    assert_non_null(name);
    X509 *certificate = certificate_issue(&order, issuer, &err);
    X509_NAME_free(name);
    return wrap(certificate, order.key, issuer);
}

struct credential *make_ca(const char *subject, const struct credential *issuer)
{
    return issue(CERTIFICATE_CA, subject, nullptr, issuer);
}

struct credential *make_user(const char *subject, const struct credential *ca)
{
    return issue(CERTIFICATE_USER, subject, nullptr, ca);
}

struct credential *make_host(const char *subject, const char *hosts, const struct credential *ca)
{
    struct strv list = {};

    strv_split(&list, hosts ? hosts : "", ",");
    struct credential *host = issue(CERTIFICATE_HOST, subject, hosts ? &list : nullptr, ca);
    strv_clear(&list);
    return host;
}

struct credential *make_proxy(const struct credential *signer, enum proxy_kind kind,
                              long path_length)
{
    struct proxy_order order = {.kind = kind,
                                .expiry = time(nullptr) + LIFETIME,
                                .path_length = path_length,
                                .language = "2.999.1"};
    EVP_PKEY *key = key_create_p256();

    return wrap(proxy_sign(signer, key, &order, &err), key, signer);
}

void sign_again(struct credential *credential, const struct credential *issuer)
{
    assert_non_null(certificate_sign(credential->certificate, issuer->key, &err));
    credential->certificate = certificate_reread(credential->certificate);
}

void redate(struct credential *credential, const struct credential *issuer, long start, long expiry)
{
    X509_gmtime_adj(X509_getm_notBefore(credential->certificate), start);
    X509_gmtime_adj(X509_getm_notAfter(credential->certificate), expiry);
    sign_again(credential, issuer);
}

void trust(const struct credential *ca, const char *pattern)
{
    struct strv patterns = {.items = (char *[]){(char *)pattern, nullptr}, .count = 1};

    assert_int_equal(trust_add("trust", ca->certificate, pattern ? &patterns : nullptr, &err), 0);
}

void publish_crl(const struct credential *ca, const struct credential *revoked, long seconds)
{
    X509_CRL *crl = X509_CRL_new();
    ASN1_TIME *date = X509_gmtime_adj(nullptr, -30L * SECONDS_PER_DAY);

    X509_CRL_set_issuer_name(crl, X509_get_subject_name(ca->certificate));
    X509_CRL_set1_lastUpdate(crl, date);
    if (revoked) {
        X509_REVOKED *entry = X509_REVOKED_new();
        X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(revoked->certificate));
        X509_REVOKED_set_revocationDate(entry, date);
        X509_CRL_add0_revoked(crl, entry);
    }
    X509_CRL_set1_nextUpdate(crl, X509_gmtime_adj(date, seconds));
    assert_true(X509_CRL_sign(crl, ca->key, EVP_sha256()) > 0);
    assert_int_equal(trust_add_crl("trust", crl, &err), 0);
    ASN1_TIME_free(date);
    X509_CRL_free(crl);
}

void write_text(const char *path, const char *text)
{
    assert_int_equal(file_replace(path, text, strlen(text), 0600, &err), 0);
}

void write_trust_file(const struct credential *ca, const char *suffix, const char *text)
{
    char *path = trust_path("trust", X509_get_subject_name(ca->certificate), suffix);

    write_text(path, text);
    free(path);
}

struct credential *credential_load_host(const char *certificate_path, const char *key_path,
                                        struct error *why)
{
    struct host_files files;
    const char *faulty;
    struct credential *host = host_files_read(&files, certificate_path, key_path, why) == 0
                                  ? credential_parse_host(&files, &faulty, why)
                                  : nullptr;

    host_files_clear(&files);
    return host;
}
