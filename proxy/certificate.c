#include "proxy/certificate.h"

#include "common/util/memory.h"
#include "proxy/host_name.h"
#include "proxy/key.h"
#include "proxy/pem.h"

#include <openssl/rand.h>
#include <openssl/x509v3.h>

static const struct {
    const char *constraints, *usage, *purpose;
} roles[] = {
    [CERTIFICATE_CA] = {"critical,CA:TRUE", "critical,keyCertSign,cRLSign", nullptr},
    [CERTIFICATE_USER] = {"critical,CA:FALSE", "critical,digitalSignature,keyEncipherment",
                          "clientAuth"},
    [CERTIFICATE_HOST] = {"critical,CA:FALSE", "critical,digitalSignature", "serverAuth"},
};

time_t certificate_time(const ASN1_TIME *time)
{
    struct tm parts;

    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

time_t certificate_start(const X509 *certificate)
{
    return certificate_time(X509_get0_notBefore(certificate));
}

time_t certificate_expiry(const X509 *certificate)
{
    return certificate_time(X509_get0_notAfter(certificate));
}

X509 *certificate_begin(EVP_PKEY *key, time_t expiry, const struct credential *issuer)
{
    X509 *certificate = xcheck(X509_new());
    uint64_t serial = 0;

    xcheck(RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 ? certificate : nullptr);
    if (issuer && expiry > credential_expiry(issuer))
        expiry = credential_expiry(issuer);
    if (issuer)
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate));
    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1 | 1);
    ASN1_TIME_set(X509_getm_notBefore(certificate), time(nullptr) - CERTIFICATE_BACKDATE);
    ASN1_TIME_set(X509_getm_notAfter(certificate), expiry);
    key_put_in_certificate(key, certificate);
    return certificate;
}

X509 *certificate_sign(X509 *certificate, EVP_PKEY *signing_key, struct error *err)
{
    if (X509_sign(certificate, signing_key, key_digest(signing_key)) > 0)
        return certificate;
    error_format(err, "cannot sign a certificate: %s", openssl_reason());
    X509_free(certificate);
    return nullptr;
}

X509 *certificate_reread(X509 *certificate)
{
    unsigned char *der = nullptr;
    int size = i2d_X509(certificate, &der);
    const unsigned char *at = xcheck(der);
    X509 *reread = xcheck(d2i_X509(nullptr, &at, size));

    OPENSSL_free(der);
    X509_free(certificate);
    return reread;
}

static void add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;

    if (!value)
        return;
    X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
    X509_EXTENSION *extension = xcheck(X509V3_EXT_nconf_nid(nullptr, &context, nid, value));
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

X509 *certificate_issue(const struct certificate_order *order, const struct credential *issuer,
                        struct error *err)
{
    X509 *certificate = certificate_begin(order->key, order->expiry, issuer);
    X509 *signer = issuer ? issuer->certificate : certificate;

    X509_set_subject_name(certificate, order->subject);
    X509_set_issuer_name(certificate, X509_get_subject_name(signer));
    add_extension(certificate, signer, NID_basic_constraints, roles[order->role].constraints);
    add_extension(certificate, signer, NID_key_usage, roles[order->role].usage);
    add_extension(certificate, signer, NID_ext_key_usage, roles[order->role].purpose);
    add_extension(certificate, signer, NID_subject_key_identifier, "hash");
    add_extension(certificate, signer, NID_authority_key_identifier,
                  issuer ? "keyid,issuer" : nullptr);
    if (order->hosts && host_names_add(certificate, order->hosts, err) < 0) {
        X509_free(certificate);
        return nullptr;
    }
    return certificate_sign(certificate, issuer ? issuer->key : order->key, err);
}
