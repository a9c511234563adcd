/* Why a chain was refused, in words for the user. */
#include "proxy/verification.h"

#include "common/util/units.h"
#include "proxy/certificate.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/trust.h"

#include <errno.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

static bool is_at_site(const struct verification *check)
{
    return !check->of_host || check->of_url;
}

const char *refusal_keeper(const struct verification *check)
{
    return is_at_site(check) ? "the site's administrator" : "you";
}

struct error refusal_describe(const struct verification *check, X509 *certificate)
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

const char *refusal_remedy(const struct verification *check, X509 *certificate)
{
    if (X509_get_extension_flags(certificate) & EXFLAG_PROXY)
        return "make a new proxy with gridproxy init";
    if (X509_check_ca(certificate))
        return "the CA must issue a new certificate of its own";
    if (check->of_url)
        return "ask the server's administrator to renew it";
    return check->of_host ? "ask the site's administrator to renew it"
                          : "ask your CA for a new certificate";
}

/* Fails if the trust folder does have a file for that CA, which therefore did not serve. */
static int check_ca_is_absent(const struct verification *check, const X509 *top, struct error *err)
{
    char *path = trust_path(check->trust, X509_get_issuer_name(top), "0");
    STACK_OF(X509) *namesakes = nullptr;
    int result = -1;

    if (access(path, F_OK) < 0 && errno == ENOENT)
        result = 0;
    else if (!(namesakes = pem_load_certificates(path, err)))
        error_prefix(err, "%s must mend the trust folder", refusal_keeper(check));
    else
        error_format(
            err,
            "%s comes from an unknown CA, \"%s\", and not from the one of the same name in "
            "%s; if the CA was made anew, its files and certificates must all be replaced",
            check->of_host ? "the host certificate" : "the certificate", name_of_issuer(top).text,
            path);
    pem_free_certificates(namesakes);
    free(path);
    return result;
}

static int explain_unknown_ca(struct verification *check, X509 *top, struct error *err)
{
    check->ca_unknown = true;
    if (X509_get_extension_flags(top) & EXFLAG_PROXY)
        return error_set(err, "the proxy came without the certificate that signed it; make a new "
                              "one with gridproxy init, and send the whole file");
    if (check->trust && check_ca_is_absent(check, top, err) < 0)
        return -1;
    if (is_at_site(check))
        return error_set(err,
                         "the certificate comes from an unknown CA, \"%s\"; ask the site's "
                         "administrator to trust that CA, or use a certificate from another",
                         name_of_issuer(top).text);
    return error_set(err,
                     "the host certificate comes from an unknown CA, \"%s\"; if you trust it, add "
                     "its files to %s",
                     name_of_issuer(top).text,
                     check->trust ? check->trust : "~/.globus/certificates or $X509_CERT_DIR");
}

int refusal_offer_system(const struct verification *check, struct error *err)
{
    error_format(err, "%.*s, and only the system's CAs vouch for it", (int)strcspn(err->text, ";"),
                 err->text);
    if (access(check->trust, W_OK) == 0)
        return error_set(err, "%s; to accept those for hosts, run: touch %s/" TRUST_SYSTEM_FILE,
                         err->text, check->trust);
    return error_set(err,
                     "%s; to accept those for hosts, copy %s to a folder of your own (cp -rs), "
                     "name that in $X509_CERT_DIR, and touch " TRUST_SYSTEM_FILE " in it",
                     err->text, check->trust);
}

int refusal_explain(struct verification *check, X509_STORE_CTX *context, struct error *err)
{
    X509 *at = X509_STORE_CTX_get_current_cert(context);
    int code = X509_STORE_CTX_get_error(context);
    const char *clock = is_at_site(check) ? "the site's clock" : "this machine's clock";

    at = at ? at : check->leaf;
    struct error what = refusal_describe(check, at);
    switch (code) {
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
        return explain_unknown_ca(check, at, err);
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return error_set(err, "%s expired %s ago by %s; %s", what.text,
                         duration_format(difftime(time(nullptr), certificate_expiry(at))).text,
                         clock, refusal_remedy(check, at));
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return error_set(
            err,
            "%s is not valid for another %s by %s, which suggests clock skew of at "
            "least that much; correct the clock that is wrong",
            what.text, duration_format(difftime(certificate_start(at), time(nullptr))).text, clock);
    case X509_V_ERR_PROXY_PATH_LENGTH_EXCEEDED:
        return error_set(err, "the chain has more proxies than the path length of one of them "
                              "allows; make a proxy with a greater -path-length, or none");
    case X509_V_ERR_INVALID_PURPOSE:
        return error_set(err, "%s is not meant for a TLS %s; %s", what.text,
                         check->of_host ? "server" : "client",
                         check->of_host ? "it needs a host certificate"
                                        : "use a user's certificate");
    default:
        return error_set(err, "%s does not verify: %s; %s", what.text,
                         X509_verify_cert_error_string(code), refusal_remedy(check, at));
    }
}
