/* What GSI asks of the CAs in a chain: their CRLs and their signing policies. */
#include "proxy/verification.h"

#include "common/util/units.h"
#include "proxy/certificate.h"
#include "proxy/name.h"
#include "proxy/signing_policy.h"
#include "proxy/trust.h"

#include <openssl/x509v3.h>

static int check_against_crl(const struct verification *check, X509 *certificate, X509_CRL *crl,
                             struct error *err)
{
    const ASN1_TIME *next_update = X509_CRL_get0_nextUpdate(crl);
    double overdue = next_update ? difftime(time(nullptr), certificate_time(next_update)) : 0;
    X509_REVOKED *entry;

    if (X509_CRL_get0_by_serial(crl, &entry, X509_get0_serialNumber(certificate)) == 1) {
        time_t when = certificate_time(X509_REVOKED_get0_revocationDate(entry));
        return error_set(err, "%s was revoked on %.10s; %s",
                         refusal_describe(check, certificate).text, time_format((double)when).text,
                         refusal_remedy(check, certificate));
    }
    if (overdue > 0)
        return error_set(
            err, "the CRL of the CA \"%s\" expired %s ago; %s must install a fresh one",
            name_of_issuer(certificate).text, duration_format(overdue).text, refusal_keeper(check));
    return 0;
}

/* Check what the CA at `index` signed: the certificate below it, and a root's own. */
static int check_crl_of(const struct verification *check, int index, struct error *err)
{
    X509 *ca = sk_X509_value(check->chain, index);
    X509_CRL *crl;
    char *path;
    int result = 0;

    if (trust_find_crl(check->trust, ca, &crl, &path, err) < 0)
        result = error_prefix(err, "%s must mend %s", refusal_keeper(check), path);
    if (crl && index > 0)
        result = check_against_crl(check, sk_X509_value(check->chain, index - 1), crl, err);
    if (crl && result == 0 && index == sk_X509_num(check->chain) - 1)
        result = check_against_crl(check, ca, crl, err);
    X509_CRL_free(crl);
    free(path);
    return result;
}

/* The index of the CA that is furthest from the root. */
static int lowest_ca(const struct verification *check)
{
    int last = sk_X509_num(check->chain) - 1, entity = 0;

    while (entity < last
           && X509_get_extension_flags(sk_X509_value(check->chain, entity)) & EXFLAG_PROXY)
        entity++;
    return entity < last ? entity + 1 : last;
}

/* GSI's rule: with no CRL, accept; with an expired one, or if listed, refuse. */
int check_revocation(const struct verification *check, struct error *err)
{
    for (int i = sk_X509_num(check->chain) - 1; i >= lowest_ca(check); i--)
        if (check_crl_of(check, i, err) < 0)
            return -1;
    return 0;
}

/* Replace `patterns` with the policy of the CA at `index`, if it has one. */
static int load_policy(struct verification *check, int index, struct strv *patterns,
                       struct error *err)
{
    const X509 *ca = sk_X509_value(check->chain, index);
    char *path = trust_path(check->trust, X509_get_subject_name(ca), "signing_policy");
    struct strv own = {};
    int line, found = trust_read_policy(check->trust, ca, &own, &line, err);

    if (found < 0) {
        error_prefix(err, "%s must mend %s", refusal_keeper(check), path);
    } else if (found) {
        strv_clear(patterns);
        strv_add_all(patterns, own.items);
    } else if (patterns->count == 0 && trust_has_several(check->trust)) {
        check->ca_unknown = true;
        found = error_set(err,
                          "the CA \"%s\" has no signing policy, which it needs as one of several; "
                          "%s must write %s",
                          name_of_subject(ca).text, refusal_keeper(check), path);
    }
    strv_clear(&own);
    free(path);
    return found < 0 ? -1 : 0;
}

/* Check from the root down. A CA without a policy is bound by that of the CA above it. So is a CA
 * that only the peer supplied, since it could otherwise copy another CA's name to get its
 * policy. */
int check_signing_policies(struct verification *check, struct error *err)
{
    struct strv patterns = {};
    int last = sk_X509_num(check->chain) - 1, result = 0;

    for (int i = last; result == 0 && i >= lowest_ca(check); i--) {
        X509 *issued = sk_X509_value(check->chain, i > 0 ? i - 1 : 0);
        if (i >= check->first_trusted || i == last)
            result = load_policy(check, i, &patterns, err);
        if (result == 0 && patterns.count
            && !signing_policy_allows(&patterns, name_of_subject(issued).text))
            result = error_set(err,
                               "the signing policy of the CA \"%s\" does not cover \"%s\"; %s must "
                               "widen it, or another CA must issue the certificate",
                               name_of_issuer(issued).text, name_of_subject(issued).text,
                               refusal_keeper(check));
    }
    strv_clear(&patterns);
    return result;
}
