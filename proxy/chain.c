#include "proxy/chain.h"

#include "common/util/memory.h"
#include "proxy/certificate.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/proxy.h"
#include "proxy/trust.h"
#include "proxy/verification.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/param.h>
#include <unistd.h>

/* OpenSSL's level for 112 bits: no RSA below 2048 bits, and no SHA-1 signature. */
enum { SECURITY_LEVEL = 2 };

/* What OpenSSL checks: signatures, dates, purposes, path lengths and proxies' names.
 * Takes `store`. */
static int build_chain(struct verification *check, X509_STORE *store, struct error *err)
{
    X509_STORE_CTX *context = xcheck(X509_STORE_CTX_new());
    int result = 0;

    xcheck(X509_STORE_CTX_init(context, store, check->leaf, check->issuers) ? context : nullptr);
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
        result = refusal_explain(check, context, err);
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

static int build_from_folder(struct verification *check, struct error *err)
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

/* Our OpenSSL may have come from another system, and look for the CAs where that has them. Returns
 * nullptr if its own place will do. */
static const char *find_other_bundle(void)
{
    static const char *const places[] = {"/etc/ssl/certs/ca-certificates.crt",
                                         "/etc/pki/tls/certs/ca-bundle.crt",
                                         "/etc/ssl/ca-bundle.pem"};

    if (getenv(X509_get_default_cert_file_env()) || getenv(X509_get_default_cert_dir_env())
        || access(X509_get_default_cert_file(), F_OK) == 0)
        return nullptr;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], F_OK) == 0)
            return places[i];
    return nullptr;
}

/* The hashed folder first: it reads one file, where the bundle decodes every CA. */
static int build_from_system(struct verification *check, struct error *err)
{
    X509_STORE *store = xcheck(X509_STORE_new());

    X509_LOOKUP_add_dir(X509_STORE_add_lookup(store, X509_LOOKUP_hash_dir()), nullptr,
                        X509_FILETYPE_DEFAULT);
    int result = build_chain(check, store, err);
    if (result == 0 || !check->ca_unknown)
        return result;
    store = xcheck(X509_STORE_new());
    const char *bundle = find_other_bundle();
    X509_LOOKUP_load_file(X509_STORE_add_lookup(store, X509_LOOKUP_file()), bundle,
                          bundle ? X509_FILETYPE_PEM : X509_FILETYPE_DEFAULT);
    return build_chain(check, store, err);
}

static int verify_in_folder(struct verification *check, struct error *err)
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

static time_t earliest_expiry(STACK_OF(X509) * chain)
{
    time_t earliest = certificate_expiry(sk_X509_value(chain, 0));

    for (int i = 1; i < sk_X509_num(chain); i++)
        earliest = MIN(earliest, certificate_expiry(sk_X509_value(chain, i)));
    return earliest;
}

static int find_user(const struct verification *check, struct chain_user *user, struct error *err)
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
        *user = (struct chain_user){.certificate = certificate,
                                    .may_act = may_act,
                                    .expiry = earliest_expiry(check->chain)};
        return 0;
    }
    return error_set(err, "that is a CA's own certificate; use one that it issued to a user");
}

int chain_verify_user(X509 *leaf, STACK_OF(X509) * issuers, const char *trust,
                      struct chain_user *user, struct error *err)
{
    struct verification check = {.leaf = leaf, .issuers = issuers, .trust = trust};
    int result = -1;

    if (check_presented(leaf, issuers, err) == 0 && verify_in_folder(&check, err) == 0)
        result = find_user(&check, user, err);
    pem_free_certificates(check.chain);
    return result;
}

/* Try the system's CAs. `err` holds the trust folder's refusal, which is replaced only by one that
 * says more. */
static int verify_in_system(struct verification *check, struct error *err)
{
    const bool folder_knows_ca = !check->ca_unknown;
    struct error by_system;

    if (build_from_system(check, &by_system) == 0)
        return check->trust ? check_revocation(check, err) : 0;
    if (!folder_knows_ca && !check->ca_unknown)
        *err = by_system;
    return -1;
}

/* The folder's signing policies do not apply to a chain that the system's CAs vouch for: IGTF's
 * bundle holds public roots with policies that cover only a few of their CAs. The folder's CRLs
 * apply either way. */
static int verify_server(struct verification *check, struct error *err)
{
    if (build_from_folder(check, err) == 0) {
        if (check_revocation(check, err) < 0)
            return -1;
        if (check_signing_policies(check, err) == 0)
            return 0;
    }
    if (verify_in_system(check, err) < 0)
        return -1;
    if (check->of_url || !check->trust || trust_admits_system(check->trust))
        return 0;
    return refusal_offer_system(check, err);
}

int chain_verify_host(X509 *leaf, STACK_OF(X509) * issuers, const char *trust, struct error *err)
{
    struct verification check = {.leaf = leaf, .issuers = issuers, .trust = trust, .of_host = true};
    int result = verify_server(&check, err);

    pem_free_certificates(check.chain);
    return result;
}

int chain_verify_url_host(X509 *leaf, STACK_OF(X509) * issuers, const char *trust,
                          struct error *err)
{
    struct verification check = {
        .leaf = leaf, .issuers = issuers, .trust = trust, .of_host = true, .of_url = true};
    int result = verify_server(&check, err);

    pem_free_certificates(check.chain);
    return result;
}
