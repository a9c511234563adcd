#include "proxy/chain.h"

#include "common/memory.h"
#include "common/units.h"
#include "proxy/certificate.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/proxy.h"
#include "proxy/signing_policy.h"
#include "proxy/trust.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

/* OpenSSL's level for 112 bits: no RSA below 2048 bits, and no SHA-1 signature. */
enum { SECURITY_LEVEL = 2 };

struct check {
    X509 *leaf;
    STACK_OF(X509) * issuers;
    const char *trust;
    bool of_host;

    STACK_OF(X509) * chain; /* from the leaf to the root, once OpenSSL has verified it */
    int first_trusted;      /* where the certificates that came from the store begin */
    bool ca_unknown;        /* refused only because nothing vouches for the CA */
};

/* Who can mend the trust folder: a user's chain is checked at the site, a host's by the user. */
static const char *keeper(const struct check *check)
{
    return check->of_host ? "you" : "the site's administrator";
}

static struct error describe(const struct check *check, X509 *certificate)
{
    struct error text;
    const char *role = check->of_host ? "host certificate" : "certificate";

    if (X509_get_extension_flags(certificate) & EXFLAG_PROXY)
        error_format(&text, "the proxy");
    else
        error_format(&text, "the %s \"%.300s\"", X509_check_ca(certificate) ? "CA" : role,
                     name_of_subject(certificate).text);
    return text;
}

static const char *renewal(const struct check *check, X509 *certificate)
{
    if (X509_get_extension_flags(certificate) & EXFLAG_PROXY)
        return "make a new proxy with gridproxy init";
    if (X509_check_ca(certificate))
        return "the CA must issue a new certificate of its own";
    return check->of_host ? "ask the site's administrator to renew it"
                          : "ask your CA for a new certificate";
}

static int explain_unknown_ca(struct check *check, const X509 *top, struct error *err)
{
    check->ca_unknown = true;
    if (!check->of_host && X509_get_extension_flags((X509 *)top) & EXFLAG_PROXY)
        return error_set(err, "the proxy came without the certificate that signed it; make a new "
                              "one with gridproxy init, and send the whole file");
    if (!check->of_host)
        return error_set(err,
                         "the certificate comes from an unknown CA, \"%s\"; ask the site's "
                         "administrator to trust that CA, or use a certificate from another",
                         name_of_issuer(top).text);
    return error_set(err,
                     "the host certificate comes from an unknown CA, \"%s\"; if you trust it, add "
                     "its files to %s%s",
                     name_of_issuer(top).text,
                     check->trust ? check->trust : "~/.globus/certificates or $X509_CERT_DIR",
                     check->trust && access(check->trust, X_OK) < 0 ? ", which cannot be read"
                                                                    : "");
}

static int explain(struct check *check, X509_STORE_CTX *context, struct error *err)
{
    X509 *at = X509_STORE_CTX_get_current_cert(context);
    int code = X509_STORE_CTX_get_error(context);
    const char *clock = check->of_host ? "this machine's clock" : "the site's clock";

    at = at ? at : check->leaf;
    struct error what = describe(check, at);
    switch (code) {
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
        return explain_unknown_ca(check, at, err);
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return error_set(err, "%s expired %s ago by %s; %s", what.text,
                         duration_format(difftime(time(NULL), certificate_expiry(at))).text, clock,
                         renewal(check, at));
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return error_set(err,
                         "%s is not valid for another %s by %s, which suggests clock skew of at "
                         "least that much; correct the clock that is wrong",
                         what.text,
                         duration_format(difftime(certificate_start(at), time(NULL))).text, clock);
    case X509_V_ERR_PROXY_PATH_LENGTH_EXCEEDED:
        return error_set(err, "the chain has more proxies than the path length of one of them "
                              "allows; make a proxy with a greater -path-length, or none");
    case X509_V_ERR_INVALID_PURPOSE:
        return error_set(err, "%s is not meant for a TLS %s; %s", what.text,
                         check->of_host ? "server" : "client",
                         check->of_host ? "the site needs a host certificate"
                                        : "use a user's certificate");
    default:
        return error_set(err, "%s does not verify: %s; %s", what.text,
                         X509_verify_cert_error_string(code), renewal(check, at));
    }
}

/* What OpenSSL checks: signatures, dates, purposes, path lengths and proxies' names.
 * Takes `store`. */
static int build_chain(struct check *check, X509_STORE *store, struct error *err)
{
    X509_STORE_CTX *context = xcheck(X509_STORE_CTX_new());
    int result = 0;

    xcheck(X509_STORE_CTX_init(context, store, check->leaf, check->issuers) ? context : NULL);
    X509_VERIFY_PARAM *rules = X509_STORE_CTX_get0_param(context);
    X509_VERIFY_PARAM_set_auth_level(rules, SECURITY_LEVEL);
    X509_VERIFY_PARAM_set_depth(rules, CHAIN_MAX_LENGTH - 2);
    X509_VERIFY_PARAM_set_flags(rules, check->of_host ? 0 : X509_V_FLAG_ALLOW_PROXY_CERTS);
    X509_STORE_CTX_set_purpose(context,
                               check->of_host ? X509_PURPOSE_SSL_SERVER : X509_PURPOSE_SSL_CLIENT);
    check->ca_unknown = false;
    if (X509_verify_cert(context) == 1) {
        pem_free_certificates(check->chain);
        check->chain = xcheck(X509_STORE_CTX_get1_chain(context));
        check->first_trusted = X509_STORE_CTX_get_num_untrusted(context);
    } else {
        result = explain(check, context, err);
    }
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    ERR_clear_error();
    return result;
}

/* OpenSSL's own lookup would split the folder's name at each colon. */
static int find_in_folder(X509_LOOKUP *lookup, X509_LOOKUP_TYPE type, const X509_NAME *name,
                          X509_OBJECT *found)
{
    X509_STORE *store = X509_LOOKUP_get_store(lookup);
    struct error ignored;

    for (int number = 0; type == X509_LU_X509; number++) {
        char suffix[16];
        snprintf(suffix, sizeof suffix, "%d", number);
        char *path = trust_path(X509_LOOKUP_get_method_data(lookup), name, suffix);
        STACK_OF(X509) *certificates = pem_load_certificates(path, &ignored);
        free(path);
        if (!certificates)
            break;
        for (int i = 0; i < sk_X509_num(certificates); i++)
            X509_STORE_add_cert(store, sk_X509_value(certificates, i));
        pem_free_certificates(certificates);
    }
    X509_OBJECT *held = X509_OBJECT_retrieve_by_subject(X509_STORE_get0_objects(store), type, name);
    if (!held || !X509_OBJECT_set1_X509(found, X509_OBJECT_get0_X509(held)))
        return 0;
    /* The caller takes a reference of its own. */
    X509_free(X509_OBJECT_get0_X509(held));
    return 1;
}

static int build_from_folder(struct check *check, struct error *err)
{
    X509_STORE *store = xcheck(X509_STORE_new());
    X509_LOOKUP_METHOD *method = xcheck(X509_LOOKUP_meth_new("trust folder"));

    X509_LOOKUP_meth_set_get_by_subject(method, find_in_folder);
    if (check->trust)
        X509_LOOKUP_set_method_data(xcheck(X509_STORE_add_lookup(store, method)),
                                    (void *)check->trust);
    int result = build_chain(check, store, err);
    X509_LOOKUP_meth_free(method);
    return result;
}

/* The hashed folder first: it reads one file, where the bundle decodes every CA. */
static int build_from_system(struct check *check, struct error *err)
{
    X509_STORE *store = xcheck(X509_STORE_new());

    X509_LOOKUP_add_dir(X509_STORE_add_lookup(store, X509_LOOKUP_hash_dir()), NULL,
                        X509_FILETYPE_DEFAULT);
    int result = build_chain(check, store, err);
    if (result == 0 || !check->ca_unknown)
        return result;
    store = xcheck(X509_STORE_new());
    X509_LOOKUP_load_file(X509_STORE_add_lookup(store, X509_LOOKUP_file()), NULL,
                          X509_FILETYPE_DEFAULT);
    return build_chain(check, store, err);
}

static int check_against_crl(const struct check *check, X509 *certificate, X509_CRL *crl,
                             struct error *err)
{
    const ASN1_TIME *next_update = X509_CRL_get0_nextUpdate(crl);
    double overdue = next_update ? difftime(time(NULL), certificate_time(next_update)) : 0;
    X509_REVOKED *entry;

    if (X509_CRL_get0_by_serial(crl, &entry, X509_get0_serialNumber(certificate)) == 1) {
        time_t when = certificate_time(X509_REVOKED_get0_revocationDate(entry));
        return error_set(err, "%s was revoked on %.10s; %s", describe(check, certificate).text,
                         time_format((double)when).text, renewal(check, certificate));
    }
    if (overdue > 0)
        return error_set(
            err, "the CRL of the CA \"%s\" expired %s ago; %s must install a fresh one",
            name_of_issuer(certificate).text, duration_format(overdue).text, keeper(check));
    return 0;
}

/* GSI's rule, for everything that a CA signed: no CRL, accept; expired or listed, refuse. */
static int check_revocation(const struct check *check, struct error *err)
{
    int last = sk_X509_num(check->chain) - 1, result = 0;

    for (int i = last; result == 0 && i >= 0; i--) {
        X509 *certificate = sk_X509_value(check->chain, i);
        X509_CRL *crl;
        char *path;
        if (X509_get_extension_flags(certificate) & EXFLAG_PROXY)
            break;
        /* One reading of the root's CRL serves for the root itself and for what it signed. */
        if (i == last && last > 0)
            continue;
        X509 *ca = sk_X509_value(check->chain, i == last ? i : i + 1);
        int found = trust_find_crl(check->trust, ca, &crl, &path, err);
        if (found < 0)
            result = error_prefix(err, "%s must mend %s", keeper(check), path);
        else if (found)
            result = check_against_crl(check, certificate, crl, err);
        if (result == 0 && found && i + 1 == last)
            result = check_against_crl(check, ca, crl, err);
        X509_CRL_free(crl);
        free(path);
    }
    return result;
}

/* Replace `patterns` with the policy of the CA at `index`, if it has one. */
static int load_policy(struct check *check, int index, struct words *patterns, struct error *err)
{
    const X509 *ca = sk_X509_value(check->chain, index);
    char *path = trust_path(check->trust, X509_get_subject_name(ca), "signing_policy");
    struct words own = {0};
    int line, found = trust_read_policy(check->trust, ca, &own, &line, err);

    if (found < 0) {
        error_prefix(err, "%s must mend %s", keeper(check), path);
    } else if (found) {
        words_clear(patterns);
        words_add_all(patterns, own.items);
    } else if (patterns->count == 0 && trust_has_several(check->trust)) {
        check->ca_unknown = true;
        found = error_set(err,
                          "the CA \"%s\" has no signing policy, which it needs as one of several; "
                          "%s must write %s",
                          name_of_subject(ca).text, keeper(check), path);
    }
    words_clear(&own);
    free(path);
    return found < 0 ? -1 : 0;
}

/* From the root down. A CA without a policy is bound by that of the CA above it. So is one that
 * only the peer supplied, or it could take another CA's name and with it that CA's policy. */
static int check_signing_policies(struct check *check, struct error *err)
{
    struct words patterns = {0};
    int last = sk_X509_num(check->chain) - 1, result = 0;

    for (int i = last; result == 0 && (i > 0 || i == last); i--) {
        X509 *issued = sk_X509_value(check->chain, i > 0 ? i - 1 : 0);
        if (X509_get_extension_flags(issued) & EXFLAG_PROXY && i < last)
            break;
        if (i >= check->first_trusted || i == last)
            result = load_policy(check, i, &patterns, err);
        if (result == 0 && patterns.count
            && !signing_policy_allows(&patterns, name_of_subject(issued).text))
            result =
                error_set(err,
                          "the signing policy of the CA \"%s\" does not cover \"%s\"; %s must "
                          "widen it, or another CA must issue the certificate",
                          name_of_issuer(issued).text, name_of_subject(issued).text, keeper(check));
    }
    words_clear(&patterns);
    return result;
}

static int verify_in_folder(struct check *check, struct error *err)
{
    if (build_from_folder(check, err) < 0 || check_revocation(check, err) < 0)
        return -1;
    return check_signing_policies(check, err);
}

static int check_presented(X509 *leaf, STACK_OF(X509) * issuers, struct error *err)
{
    if (sk_X509_num(issuers) > CHAIN_MAX_LENGTH)
        return error_set(err, "the chain has more than %d certificates; use a shorter one",
                         CHAIN_MAX_LENGTH);
    for (int i = 0; i < sk_X509_num(issuers); i++)
        if (proxy_check_format(sk_X509_value(issuers, i), err) < 0)
            return -1;
    return proxy_check_format(leaf, err);
}

static int find_user(const struct check *check, struct chain_user *user, struct error *err)
{
    bool may_act = true;

    for (int i = 0; i < check->first_trusted; i++) {
        X509 *certificate = sk_X509_value(check->chain, i);
        enum proxy_kind kind = proxy_kind_of(certificate);
        if (kind != PROXY_NONE) {
            may_act = may_act && kind == PROXY_FULL;
            continue;
        }
        if (name_check(X509_get_subject_name(certificate), err) < 0)
            return -1;
        *user = (struct chain_user){.certificate = certificate, .may_act = may_act};
        return 0;
    }
    return error_set(err, "that is a CA's own certificate; use one that it issued to a user");
}

int chain_verify_user(X509 *leaf, STACK_OF(X509) * issuers, const char *trust,
                      struct chain_user *user, struct error *err)
{
    struct check check = {.leaf = leaf, .issuers = issuers, .trust = trust};
    int result = -1;

    if (check_presented(leaf, issuers, err) == 0 && verify_in_folder(&check, err) == 0)
        result = find_user(&check, user, err);
    pem_free_certificates(check.chain);
    return result;
}

int chain_verify_host(X509 *leaf, STACK_OF(X509) * issuers, const char *trust, bool or_system,
                      struct error *err)
{
    struct check check = {.leaf = leaf, .issuers = issuers, .trust = trust, .of_host = true};
    int result = verify_in_folder(&check, err);

    if (result < 0 && check.ca_unknown && or_system) {
        struct error by_system;
        result = build_from_system(&check, &by_system);
        if (result < 0 && !check.ca_unknown)
            *err = by_system;
    }
    pem_free_certificates(check.chain);
    return result;
}
