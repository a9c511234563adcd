/* The part of a CA that revokes. */
#include "proxy/authority.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/folder_lock.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/proxy.h"
#include "proxy/trust.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

static int check_ours(const struct authority *authority, X509 *certificate, struct error *err)
{
    if (proxy_kind_of(certificate) != PROXY_NONE)
        return error_set(err, "a proxy cannot be revoked; revoke the user's own certificate");
    if (X509_verify(certificate, authority->credential->key) == 1)
        return 0;
    ERR_clear_error();
    return error_set(err, "\"%s\" was not issued by this CA; revoke it at its own, \"%s\"",
                     name_of_subject(certificate).text, name_of_issuer(certificate).text);
}

/* Sets `*crl` to the last CRL, or nullptr. If the file `record` is missing, the copy in the trust
 * folder is used. */
static int read_previous(const struct authority *authority, const char *record, X509_CRL **crl,
                         struct error *err)
{
    char *path = nullptr;
    int result;

    if (access(record, F_OK) == 0)
        result = (*crl = trust_read_crl(record, err)) ? 0 : -1;
    else
        result =
            trust_find_crl(authority->trust, authority->credential->certificate, crl, &path, err);
    if (result < 0)
        error_prefix(err, "cannot use %s", path ? path : record);
    free(path);
    return result;
}

static void add_entries(X509_CRL *crl, X509_CRL *previous, X509 *revoked)
{
    STACK_OF(X509_REVOKED) *earlier = previous ? X509_CRL_get_REVOKED(previous) : nullptr;
    X509_REVOKED *entry;

    for (int i = 0; i < sk_X509_REVOKED_num(earlier); i++)
        X509_CRL_add0_revoked(crl, xcheck(X509_REVOKED_dup(sk_X509_REVOKED_value(earlier, i))));
    if (revoked && !(previous && X509_CRL_get0_by_cert(previous, &entry, revoked))) {
        ASN1_TIME *now = xcheck(ASN1_TIME_set(nullptr, time(nullptr)));
        entry = xcheck(X509_REVOKED_new());
        X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(revoked));
        X509_REVOKED_set_revocationDate(entry, now);
        X509_CRL_add0_revoked(crl, entry);
        ASN1_TIME_free(now);
    }
    X509_CRL_sort(crl);
}

static void add_number(X509_CRL *crl, const X509_CRL *previous)
{
    ASN1_INTEGER *number =
        previous ? X509_CRL_get_ext_d2i(previous, NID_crl_number, 0, 0) : nullptr;

    number = number ? number : xcheck(ASN1_INTEGER_new());
    ASN1_INTEGER_set(number, ASN1_INTEGER_get(number) + 1);
    X509_CRL_add1_ext_i2d(crl, NID_crl_number, number, 0, X509V3_ADD_DEFAULT);
    ASN1_INTEGER_free(number);
}

static X509_CRL *begin_crl(const X509 *ca, time_t expiry)
{
    X509_CRL *crl = xcheck(X509_CRL_new());
    ASN1_TIME *date = xcheck(ASN1_TIME_set(nullptr, time(nullptr) - CERTIFICATE_BACKDATE));

    X509_CRL_set_version(crl, X509_CRL_VERSION_2);
    X509_CRL_set_issuer_name(crl, X509_get_subject_name(ca));
    X509_CRL_set1_lastUpdate(crl, date);
    X509_CRL_set1_nextUpdate(crl, ASN1_TIME_set(date, expiry));
    ASN1_TIME_free(date);
    return crl;
}

static int sign_and_save(const struct authority *authority, X509_CRL *crl, const char *record,
                         struct error *err)
{
    EVP_PKEY *key = authority->credential->key;

    if (X509_CRL_sign(crl, key, key_digest(key)) <= 0)
        return error_set(err, "cannot sign the CRL: %s", openssl_reason());
    BIO *writer = pem_writer();
    PEM_write_bio_X509_CRL(writer, crl);
    if (pem_save(writer, record, 0644, err) < 0)
        return -1;
    return trust_add_crl(authority->trust, crl, err);
}

int authority_publish_crl(const struct authority *authority, X509 *revoked, time_t expiry,
                          struct error *err)
{
    X509_CRL *previous = nullptr;
    struct folder_lock *lock;

    if ((revoked && check_ours(authority, revoked, err) < 0)
        || !(lock = folder_lock(authority->folder, err)))
        return -1;
    char *record = path_join(authority->folder, "crl.pem");
    int result = read_previous(authority, record, &previous, err);
    if (result >= 0) {
        X509_CRL *crl = begin_crl(authority->credential->certificate, expiry);
        add_entries(crl, previous, revoked);
        add_number(crl, previous);
        result = sign_and_save(authority, crl, record, err);
        X509_CRL_free(crl);
    }
    X509_CRL_free(previous);
    free(record);
    folder_unlock(lock);
    return result;
}
