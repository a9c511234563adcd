#include "proxy/proxy.h"

#include "common/util/memory.h"
#include "proxy/certificate.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

static const char draft_extension[] = "1.3.6.1.4.1.3536.1.222";

static const struct {
    const char *name, *language;
} kinds[] = {
    [PROXY_NONE] = {"end entity credential", nullptr},
    [PROXY_FULL] = {"RFC 3820 compliant impersonation proxy", "1.3.6.1.5.5.7.21.1"},
    [PROXY_LIMITED] = {"RFC 3820 compliant limited proxy", "1.3.6.1.4.1.3536.1.1.1.9"},
    [PROXY_INDEPENDENT] = {"RFC 3820 compliant independent proxy", "1.3.6.1.5.5.7.21.2"},
    [PROXY_RESTRICTED] = {"RFC 3820 compliant restricted proxy", nullptr},
    [PROXY_DRAFT] = {"Proxy draft (pre-RFC) compliant proxy", nullptr},
    [PROXY_LEGACY] = {"legacy globus proxy", nullptr},
};

static bool is_object(const ASN1_OBJECT *object, const char *oid)
{
    char text[80];

    return oid && OBJ_obj2txt(text, sizeof text, object, 1) > 0 && strcmp(text, oid) == 0;
}

static bool is_draft(const X509 *certificate)
{
    for (int i = 0; i < X509_get_ext_count(certificate); i++)
        if (is_object(X509_EXTENSION_get_object(X509_get_ext(certificate, i)), draft_extension))
            return true;
    return false;
}

static bool is_legacy(const X509 *certificate)
{
    X509_NAME *name = xcheck(X509_NAME_dup(X509_get_subject_name(certificate)));
    X509_NAME_ENTRY *last = X509_NAME_delete_entry(name, X509_NAME_entry_count(name) - 1);
    const char *value =
        last ? (const char *)ASN1_STRING_get0_data(X509_NAME_ENTRY_get_data(last)) : nullptr;
    bool legacy = value && (strcmp(value, "proxy") == 0 || strcmp(value, "limited proxy") == 0)
                  && X509_NAME_cmp(name, X509_get_issuer_name(certificate)) == 0;

    X509_NAME_ENTRY_free(last);
    X509_NAME_free(name);
    return legacy;
}

enum proxy_kind proxy_kind_of(const X509 *certificate)
{
    PROXY_CERT_INFO_EXTENSION *info =
        X509_get_ext_d2i(certificate, NID_proxyCertInfo, nullptr, nullptr);
    enum proxy_kind kind = PROXY_FULL;

    if (!info && is_draft(certificate))
        return PROXY_DRAFT;
    if (!info)
        return is_legacy(certificate) ? PROXY_LEGACY : PROXY_NONE;
    while (kind < PROXY_RESTRICTED
           && !is_object(info->proxyPolicy->policyLanguage, kinds[kind].language))
        kind++;
    PROXY_CERT_INFO_EXTENSION_free(info);
    return kind;
}

const char *proxy_kind_name(enum proxy_kind kind)
{
    return kinds[kind].name;
}

int proxy_check_format(const X509 *certificate, struct error *err)
{
    enum proxy_kind kind = proxy_kind_of(certificate);

    if (kind != PROXY_DRAFT && kind != PROXY_LEGACY)
        return 0;
    return error_set(err,
                     "the proxy is in the %s format, and only RFC 3820 is accepted; make a new "
                     "one with gridproxy init",
                     kind == PROXY_DRAFT ? "draft (GSI-3)" : "legacy Globus");
}

X509 *proxy_identity(const struct credential *credential)
{
    for (int i = 0; i < credential_length(credential); i++) {
        enum proxy_kind kind = proxy_kind_of(credential_at(credential, i));
        if (kind == PROXY_NONE || kind == PROXY_INDEPENDENT || kind == PROXY_RESTRICTED)
            return credential_at(credential, i);
    }
    return nullptr;
}

static int check_signer(const struct credential *signer, struct error *err)
{
    for (int i = 0; i < credential_length(signer); i++) {
        long limit = X509_get_proxy_pathlen(credential_at(signer, i));
        if (proxy_check_format(credential_at(signer, i), err) < 0)
            return -1;
        if (limit >= 0 && limit <= i)
            return error_set(err,
                             "the proxy's path length of %ld allows no further proxy; make one "
                             "with a greater -path-length, or none",
                             limit);
    }
    return 0;
}

static void set_subject(X509 *proxy, const X509 *signer)
{
    X509_NAME *subject = xcheck(X509_NAME_dup(X509_get_subject_name(signer)));
    uint64_t serial = 0;
    char digits[24];

    ASN1_INTEGER_get_uint64(&serial, X509_get0_serialNumber(proxy));
    snprintf(digits, sizeof digits, "%" PRIu64, serial);
    X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_ASC, (unsigned char *)digits, -1,
                               -1, 0);
    X509_set_subject_name(proxy, subject);
    X509_NAME_free(subject);
}

static void inherit_usage(X509 *proxy, const X509 *signer)
{
    enum { NON_REPUDIATION = 1, CERTIFICATE_SIGNING = 5 };
    ASN1_BIT_STRING *usage = X509_get_ext_d2i(signer, NID_key_usage, nullptr, nullptr);
    int purposes = X509_get_ext_by_NID(signer, NID_ext_key_usage, -1);

    if (usage) {
        ASN1_BIT_STRING_set_bit(usage, NON_REPUDIATION, 0);
        ASN1_BIT_STRING_set_bit(usage, CERTIFICATE_SIGNING, 0);
        X509_add1_ext_i2d(proxy, NID_key_usage, usage, 1, X509V3_ADD_DEFAULT);
    }
    if (purposes >= 0)
        X509_add_ext(proxy, X509_get_ext(signer, purposes), -1);
    ASN1_BIT_STRING_free(usage);
}

/* Takes `language`. */
static void add_policy(X509 *proxy, ASN1_OBJECT *language, const struct proxy_order *order)
{
    PROXY_CERT_INFO_EXTENSION *info = xcheck(PROXY_CERT_INFO_EXTENSION_new());

    info->proxyPolicy->policyLanguage = language;
    if (order->policy) {
        info->proxyPolicy->policy = xcheck(ASN1_OCTET_STRING_new());
        ASN1_STRING_set(info->proxyPolicy->policy, order->policy, (int)order->policy_size);
    }
    if (order->path_length >= 0) {
        info->pcPathLengthConstraint = xcheck(ASN1_INTEGER_new());
        ASN1_INTEGER_set(info->pcPathLengthConstraint, order->path_length);
    }
    X509_add1_ext_i2d(proxy, NID_proxyCertInfo, info, 1, X509V3_ADD_DEFAULT);
    PROXY_CERT_INFO_EXTENSION_free(info);
}

static ASN1_OBJECT *choose_language(const X509 *signer, const struct proxy_order *order,
                                    struct error *err)
{
    enum proxy_kind kind = order->kind;

    if (kind == PROXY_FULL && proxy_kind_of(signer) == PROXY_LIMITED)
        kind = PROXY_LIMITED;
    if (kind != PROXY_RESTRICTED)
        return xcheck(OBJ_txt2obj(kinds[kind].language, 1));
    ASN1_OBJECT *language = OBJ_txt2obj(order->language, 0);
    for (kind = PROXY_FULL; language && kind < PROXY_RESTRICTED; kind++) {
        if (is_object(language, kinds[kind].language)) {
            ASN1_OBJECT_free(language);
            language = nullptr;
        }
    }
    ERR_clear_error();
    if (!language)
        error_format(err,
                     "\"%s\" is no language for a restricted proxy; give the OID of the policy's "
                     "own language, in dotted numbers",
                     order->language);
    return language;
}

X509 *proxy_sign(const struct credential *signer, EVP_PKEY *key, const struct proxy_order *order,
                 struct error *err)
{
    ASN1_OBJECT *language;

    if (check_signer(signer, err) < 0
        || !(language = choose_language(signer->certificate, order, err)))
        return nullptr;
    X509 *proxy = certificate_begin(key, order->expiry, signer);
    set_subject(proxy, signer->certificate);
    inherit_usage(proxy, signer->certificate);
    add_policy(proxy, language, order);
    return certificate_sign(proxy, signer->key, err);
}
