#include "proxy/trust_audit.h"

#include "common/memory.h"
#include "common/units.h"
#include "proxy/certificate.h"
#include "proxy/chain.h"
#include "proxy/gridmap.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/signing_policy.h"
#include "proxy/trust.h"

#include <openssl/x509v3.h>
#include <pwd.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>
#include <uthash.h>

enum severity { PROBLEM, WARNING };

static const double notice = (double)TRUST_AUDIT_NOTICE_DAYS * SECONDS_PER_DAY;

struct mapped_subject {
    char *subject;
    int line;
    UT_hash_handle hh;
};

struct audit {
    const struct trust_audit_files *files;
    trust_audit_reporter *report;
    void *context;
    int problems;
    bool several_cas;
    int expired_cas, current_cas;
    struct mapped_subject *mapped;
};

/* The text reads as an error does, "problem; fix". */
PRINTF_LIKE(5)
static void found(struct audit *audit, enum severity severity, const char *path, int line,
                  const char *format, ...)
{
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    char *split = strstr(text, "; ");
    struct trust_finding finding = {.is_warning = severity == WARNING,
                                    .path = path,
                                    .line = line,
                                    .problem = text,
                                    .fix =
                                        split ? split + 2 : "check the path and its permissions"};
    if (split)
        *split = '\0';
    audit->problems += severity == PROBLEM;
    audit->report(audit->context, &finding);
}

static void check_expiry(struct audit *audit, const char *path, const char *what, time_t expiry,
                         double margin, const char *fix)
{
    double left = difftime(expiry, time(NULL));

    if (left <= 0)
        found(audit, PROBLEM, path, 0, "%s expired %s ago; %s", what, duration_format(-left).text,
              fix);
    else if (left < margin)
        found(audit, WARNING, path, 0, "%s expires in %s; %s", what, duration_format(left).text,
              fix);
}

static void check_policy(struct audit *audit, X509 *ca)
{
    const char *trust = audit->files->trust;
    char *path = trust_path(trust, X509_get_subject_name(ca), "signing_policy");
    struct words patterns = {0};
    struct error err;
    int line, result = trust_read_policy(trust, ca, &patterns, &line, &err);
    bool is_root = X509_self_signed(ca, 0) == 1;

    if (result < 0)
        found(audit, PROBLEM, path, line, "%s", err.text);
    else if (result == 0 && audit->several_cas && is_root)
        found(audit, PROBLEM, path, 0,
              "\"%s\" is one of several CAs and has no signing policy, so its users are refused; "
              "write this file, with the three lines: access_id_CA X509 '%s' | pos_rights globus "
              "CA:sign | cond_subjects globus '\"/O=ITS-ORGANISATION/*\"'",
              name_of_subject(ca).text, name_of_subject(ca).text);
    else if (audit->several_cas && signing_policy_allows(&patterns, "/O=any/CN=subject at all"))
        found(audit, WARNING, path, 0,
              "\"%s\" may sign any subject, even those of the other CAs' users; narrow "
              "cond_subjects to its own",
              name_of_subject(ca).text);
    words_clear(&patterns);
    free(path);
}

static void check_crl(struct audit *audit, const X509 *ca)
{
    struct error err;
    X509_CRL *crl;
    char *path;

    if (trust_find_crl(audit->files->trust, ca, &crl, &path, &err) < 0) {
        found(audit, PROBLEM, path, 0, "%s", err.text);
    } else if (crl && X509_CRL_get0_nextUpdate(crl)) {
        time_t expiry = certificate_time(X509_CRL_get0_nextUpdate(crl));
        double quarter = difftime(expiry, certificate_time(X509_CRL_get0_lastUpdate(crl))) / 4;
        check_expiry(audit, path, "the CRL", expiry, quarter < notice ? quarter : notice,
                     "install a fresh one (gridadmin crl), since an expired CRL locks out all of "
                     "its CA's users");
    }
    X509_CRL_free(crl);
    free(path);
}

/* Bundles keep CAs after their end. Such a CA vouches for nobody, and harms no other's users. */
static void check_named_ca(struct audit *audit, const char *path, X509 *ca)
{
    static const char fix[] = "install its successor, or remove it";
    double overdue = difftime(time(NULL), certificate_expiry(ca));

    if (overdue >= 0) {
        audit->expired_cas++;
        found(audit, WARNING, path, 0, "the CA \"%s\" expired %s ago, so its users are refused; %s",
              name_of_subject(ca).text, duration_format(overdue).text, fix);
        return;
    }
    audit->current_cas++;
    check_expiry(audit, path, "the CA's certificate", certificate_expiry(ca), notice, fix);
    check_policy(audit, ca);
    check_crl(audit, ca);
}

static void check_ca(struct audit *audit, const char *path, X509 *ca)
{
    char *proper = trust_path(audit->files->trust, X509_get_subject_name(ca), "");
    char *first = xasprintf("%s0", proper);

    if (access(first, F_OK) < 0) {
        found(audit, PROBLEM, path, 0, "the CA \"%s\" is not found under this name; name it %s",
              name_of_subject(ca).text, first);
    } else if (strncmp(path, proper, strlen(proper)) == 0) {
        /* Any other is a second name, under the hash that old versions of OpenSSL used. */
        check_named_ca(audit, path, ca);
    }
    free(first);
    free(proper);
}

static void check_trust(struct audit *audit)
{
    const char *trust = audit->files->trust;
    struct words paths = {0};
    struct error err;

    if (trust_list(trust, &paths, &err) < 0)
        found(audit, PROBLEM, trust, 0, "%s", err.text);
    else if (paths.count == 0)
        found(audit, PROBLEM, trust, 0,
              "the trust folder holds no CA, so every user is refused; copy in a CA's HASH.0 and "
              "HASH.signing_policy, where HASH is what openssl x509 -hash prints");
    audit->several_cas = trust_has_several(trust);
    for (size_t i = 0; i < paths.count; i++) {
        STACK_OF(X509) *cas = pem_load_certificates(paths.items[i], &err);
        if (!cas)
            found(audit, PROBLEM, paths.items[i], 0, "%s", err.text);
        for (int at = 0; at < sk_X509_num(cas); at++)
            check_ca(audit, paths.items[i], sk_X509_value(cas, at));
        pem_free_certificates(cas);
    }
    if (audit->expired_cas && !audit->current_cas)
        found(audit, PROBLEM, trust, 0,
              "every CA in the trust folder has expired, so every user is refused; install a "
              "current one");
    words_clear(&paths);
}

/* Users may trust other CAs than the site does, so a chain that fails here is only a warning. */
static void check_host_chain(struct audit *audit)
{
    const struct trust_audit_files *files = audit->files;
    X509 *leaf = sk_X509_value(files->host_chain, 0);
    struct error err;

    if (chain_verify_host(leaf, files->host_chain, files->trust, &err) < 0)
        found(audit, WARNING, files->certificate, 0,
              "users who trust the same CAs as this site will be told: %s", err.text);
}

static void check_host(struct audit *audit)
{
    const struct trust_audit_files *files = audit->files;
    struct error err;
    struct credential *host = credential_load_host(files->certificate, files->key, &err);

    if (!host) {
        found(audit, PROBLEM, strstr(err.text, files->key) ? files->key : files->certificate, 0,
              "%s", err.text);
        return;
    }
    check_expiry(audit, files->certificate, "the host certificate", credential_expiry(host), notice,
                 "renew it (gridadmin sign --host) and reload the agent");
    if (X509_check_purpose(host->certificate, X509_PURPOSE_SSL_SERVER, 0) != 1)
        found(
            audit, PROBLEM, files->certificate, 0,
            "the certificate is not meant for a TLS server; get a host's (gridadmin sign --host)");
    else if (key_check_strength(host->key, &err) < 0)
        found(audit, PROBLEM, files->certificate, 0, "%s", err.text);
    credential_destroy(host);
}

static void check_entry(void *context, const struct gridmap_entry *entry)
{
    struct audit *audit = context;
    const char *path = audit->files->gridmap;
    struct mapped_subject *mapped;

    if (entry->problem) {
        found(audit, PROBLEM, path, entry->line, "%s", entry->problem);
        return;
    }
    char *subject = name_normalize(entry->subject);
    HASH_FIND_STR(audit->mapped, subject, mapped);
    if (mapped) {
        found(audit, WARNING, path, entry->line,
              "line %d maps this subject already, so this one has no effect; remove one of them",
              mapped->line);
        free(subject);
        return;
    }
    mapped = xcalloc(1, sizeof *mapped);
    mapped->subject = subject;
    mapped->line = entry->line;
    HASH_ADD_KEYPTR(hh, audit->mapped, subject, strlen(subject), mapped);
    if (!getpwnam(entry->account))
        found(audit, WARNING, path, entry->line,
              "there is no account %s; create it, or map the subject to another", entry->account);
}

static void check_gridmap(struct audit *audit)
{
    const char *path = audit->files->gridmap;
    struct error err;

    if (gridmap_visit(path, check_entry, audit, &err) < 0)
        found(audit, PROBLEM, path, 0, "%s", err.text);
    else if (!audit->mapped)
        found(audit, WARNING, path, 0, "nobody is mapped yet; admit users with gridadmin map");
    struct mapped_subject *mapped = audit->mapped;
    HASH_CLEAR(hh, audit->mapped);
    while (mapped) {
        struct mapped_subject *next = mapped->hh.next;
        free(mapped->subject);
        free(mapped);
        mapped = next;
    }
}

int trust_audit(const struct trust_audit_files *files, trust_audit_reporter *report, void *context)
{
    struct audit audit = {.files = files, .report = report, .context = context};

    if (files->trust)
        check_trust(&audit);
    if (files->trust && files->host_chain)
        check_host_chain(&audit);
    if (files->certificate && files->key)
        check_host(&audit);
    if (files->gridmap)
        check_gridmap(&audit);
    return audit.problems;
}
