#include "proxy/trust_audit.h"

#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "proxy/certificate.h"
#include "proxy/chain.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/signing_policy.h"
#include "proxy/trust.h"

#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

static const double notice = (double)TRUST_AUDIT_NOTICE_DAYS * SECONDS_PER_DAY;

struct trust_audit {
    struct audit *audit;
    const char *trust;
    bool several_cas;
    int expired_cas, current_cas;
};

static void check_expiry(struct trust_audit *check, const char *path, const char *what,
                         time_t expiry, double margin, const char *fix)
{
    double left = difftime(expiry, time(nullptr));

    if (left <= 0)
        audit_report(check->audit, PROBLEM, path, 0, "%s expired %s ago; %s", what,
                     duration_format(-left).text, fix);
    else if (left < margin)
        audit_report(check->audit, WARNING, path, 0, "%s expires in %s; %s", what,
                     duration_format(left).text, fix);
}

static void check_policy(struct trust_audit *check, X509 *ca)
{
    const char *trust = check->trust;
    char *path = trust_path(trust, X509_get_subject_name(ca), "signing_policy");
    struct strv patterns = {};
    struct error err;
    int line, result = trust_read_policy(trust, ca, &patterns, &line, &err);
    bool is_root = X509_self_signed(ca, 0) == 1;

    if (result < 0)
        audit_report(check->audit, PROBLEM, path, line, "%s", err.text);
    else if (result == 0 && check->several_cas && is_root)
        audit_report(
            check->audit, PROBLEM, path, 0,
            "\"%s\" is one of several CAs and has no signing policy, so its users are refused; "
            "write this file, with the three lines: access_id_CA X509 '%s' | pos_rights globus "
            "CA:sign | cond_subjects globus '\"/O=ITS-ORGANISATION/*\"'",
            name_of_subject(ca).text, name_of_subject(ca).text);
    else if (check->several_cas && signing_policy_allows(&patterns, "/O=any/CN=subject at all"))
        audit_report(check->audit, WARNING, path, 0,
                     "\"%s\" may sign any subject, even those of the other CAs' users; narrow "
                     "cond_subjects to its own",
                     name_of_subject(ca).text);
    strv_clear(&patterns);
    free(path);
}

static void check_crl(struct trust_audit *check, const X509 *ca)
{
    struct error err;
    X509_CRL *crl;
    char *path;

    if (trust_find_crl(check->trust, ca, &crl, &path, &err) < 0) {
        audit_report(check->audit, PROBLEM, path, 0, "%s", err.text);
    } else if (crl && X509_CRL_get0_nextUpdate(crl)) {
        time_t expiry = certificate_time(X509_CRL_get0_nextUpdate(crl));
        double quarter = difftime(expiry, certificate_time(X509_CRL_get0_lastUpdate(crl))) / 4;
        check_expiry(check, path, "the CRL", expiry, quarter < notice ? quarter : notice,
                     "install a fresh one (gridadmin crl), since an expired CRL locks out all of "
                     "its CA's users");
    }
    X509_CRL_free(crl);
    free(path);
}

/* An expired CA is only a warning: bundles keep such CAs, and they do not affect other CAs'
 * users. */
static void check_named_ca(struct trust_audit *check, const char *path, X509 *ca)
{
    static const char fix[] = "install its successor, or remove it";
    double overdue = difftime(time(nullptr), certificate_expiry(ca));

    if (overdue >= 0) {
        check->expired_cas++;
        audit_report(check->audit, WARNING, path, 0,
                     "the CA \"%s\" expired %s ago, so its users are refused; %s",
                     name_of_subject(ca).text, duration_format(overdue).text, fix);
        return;
    }
    check->current_cas++;
    check_expiry(check, path, "the CA's certificate", certificate_expiry(ca), notice, fix);
    check_policy(check, ca);
    check_crl(check, ca);
}

static void check_ca(struct trust_audit *check, const char *path, X509 *ca)
{
    char *proper = trust_path(check->trust, X509_get_subject_name(ca), "");
    char *first = xasprintf("%s0", proper);

    if (access(first, F_OK) < 0) {
        audit_report(check->audit, PROBLEM, path, 0,
                     "the CA \"%s\" is not found under this name; name it %s",
                     name_of_subject(ca).text, first);
    } else if (text_after(path, proper)) {
        /* A file under any other name is an alias, by the hash that old versions of OpenSSL
         * used. */
        check_named_ca(check, path, ca);
    }
    free(first);
    free(proper);
}

static void check_trust(struct trust_audit *check)
{
    const char *trust = check->trust;
    struct strv paths = {};
    struct error err;

    if (trust_list(trust, &paths, &err) < 0)
        audit_report(check->audit, PROBLEM, trust, 0, "%s", err.text);
    else if (paths.count == 0)
        audit_report(
            check->audit, PROBLEM, trust, 0,
            "the trust folder holds no CA, so every user is refused; copy in a CA's HASH.0 and "
            "HASH.signing_policy, where HASH is what openssl x509 -hash prints");
    check->several_cas = trust_has_several(trust);
    for (size_t i = 0; i < paths.count; i++) {
        STACK_OF(X509) *cas = pem_load_certificates(paths.items[i], &err);
        if (!cas)
            audit_report(check->audit, PROBLEM, paths.items[i], 0, "%s", err.text);
        for (int at = 0; at < sk_X509_num(cas); at++)
            check_ca(check, paths.items[i], sk_X509_value(cas, at));
        pem_free_certificates(cas);
    }
    if (check->expired_cas && !check->current_cas)
        audit_report(
            check->audit, PROBLEM, trust, 0,
            "every CA in the trust folder has expired, so every user is refused; install a "
            "current one");
    strv_clear(&paths);
}

/* Users may trust other CAs than the site does, so a chain that fails here is only a warning. */
static void check_host_chain(struct trust_audit *check, const struct host_files *files)
{
    struct error err;
    STACK_OF(X509) *chain = pem_read_certificates(files->certificate, &err);

    if (chain && chain_verify_host(sk_X509_value(chain, 0), chain, check->trust, &err) < 0)
        audit_report(check->audit, WARNING, files->certificate_path, 0,
                     "users who trust the same CAs as this site will be told: %s", err.text);
    pem_free_certificates(chain);
}

static void check_host(struct trust_audit *check, const struct host_files *files)
{
    const char *faulty_path;
    struct error err;
    struct credential *host = credential_parse_host(files, &faulty_path, &err);

    if (!host) {
        audit_report(check->audit, PROBLEM, faulty_path, 0, "%s", err.text);
        return;
    }
    check_expiry(check, files->certificate_path, "the host certificate", credential_expiry(host),
                 notice, "renew it (gridadmin sign --host) and reload the agent");
    if (X509_check_purpose(host->certificate, X509_PURPOSE_SSL_SERVER, 0) != 1)
        audit_report(
            check->audit, PROBLEM, files->certificate_path, 0,
            "the certificate is not meant for a TLS server; get a host's (gridadmin sign --host)");
    else if (key_check_strength(host->key, &err) < 0)
        audit_report(check->audit, PROBLEM, files->certificate_path, 0, "%s", err.text);
    credential_destroy(host);
}

void trust_audit(struct audit *audit, const char *trust, const struct host_files *host)
{
    struct trust_audit state = {.audit = audit, .trust = trust};

    check_trust(&state);
    if (host) {
        check_host_chain(&state, host);
        check_host(&state, host);
    }
}
