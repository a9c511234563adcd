#include "proxy/authority.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/signing_policy.h"
#include "proxy/subject.h"
#include "proxy/trust.h"

#include <errno.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

static struct user_files files_in(const char *folder)
{
    return (struct user_files){path_join(folder, "cacert.pem"), path_join(folder, "cakey.pem")};
}

/* A pattern for the CA's own organisation: its name up to and including the first O or, if it has
 * none, up to the first OU or CN; and then a wildcard. */
static char *own_organisation(const X509_NAME *subject)
{
    X509_NAME *prefix = xcheck(X509_NAME_new());
    int organisation = X509_NAME_get_index_by_NID(subject, NID_organizationName, -1);

    for (int i = 0; i < X509_NAME_entry_count(subject); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(subject, i);
        int type = OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry));
        if (type == NID_commonName
            || (organisation < 0 ? type == NID_organizationalUnitName : i > organisation))
            break;
        X509_NAME_add_entry(prefix, entry, -1, 0);
    }
    char *pattern = xasprintf("%s/*", name_format(prefix).text);
    X509_NAME_free(prefix);
    return pattern;
}

static int choose_patterns(const X509_NAME *subject, const struct strv *given,
                           struct strv *patterns, struct error *err)
{
    strv_add_all(patterns, given ? given->items : nullptr);
    if (patterns->count == 0)
        strv_take(patterns, own_organisation(subject));
    for (size_t i = 0; i < patterns->count; i++)
        if (patterns->items[i][0] != '/' || strpbrk(patterns->items[i], "\"\n\r"))
            return error_set(err,
                             "a signing policy cannot hold %s; use subjects such as /O=Example/*",
                             patterns->items[i]);
    if (strchr(name_format(subject).text, '"'))
        return error_set(err, "a signing policy cannot name a CA with \" in its subject; drop it");
    return 0;
}

int authority_create(const char *folder, const X509_NAME *subject, const struct strv *patterns,
                     time_t expiry, struct error *err)
{
    struct user_files files = files_in(folder);
    struct credential *ca = xcalloc(1, sizeof *ca);
    struct strv chosen = {};
    char *trust = path_join(folder, "certificates");
    int result = -1;

    if (credential_check_vacant(files.key, err) < 0
        || choose_patterns(subject, patterns, &chosen, err) < 0)
        goto out;
    ca->key = key_create_rsa(KEY_MIN_RSA_BITS);
    struct certificate_order order = {
        .role = CERTIFICATE_CA, .subject = subject, .key = ca->key, .expiry = expiry};
    if ((ca->certificate = certificate_issue(&order, nullptr, err))
        && trust_add(trust, ca->certificate, &chosen, err) == 0)
        result = credential_save(ca, files.certificate, files.key, nullptr, err);
out:
    free(trust);
    strv_clear(&chosen);
    credential_destroy(ca);
    free(files.certificate);
    free(files.key);
    return result;
}

static int read_patterns(struct authority *authority, struct error *err)
{
    const X509 *ca = authority->credential->certificate;
    int line, found = trust_read_policy(authority->trust, ca, &authority->patterns, &line, err);

    if (found == 0)
        strv_add(&authority->patterns, "/*");
    return found < 0 ? error_prefix(err, "cannot use the signing policy in %s", authority->trust)
                     : 0;
}

struct authority *authority_open(const char *folder, passphrase_source *ask, struct error *err)
{
    struct authority *authority = xcalloc(1, sizeof *authority);
    struct user_files files = files_in(folder);

    authority->folder = xstrdup(folder);
    authority->trust = path_join(folder, "certificates");
    if (access(files.certificate, F_OK) < 0 && errno == ENOENT)
        error_format(err, "there is no CA in %s; make one with gridadmin ca", folder);
    else
        authority->credential = user_credential_load(&files, ask, err);
    free(files.certificate);
    free(files.key);
    if (authority->credential && read_patterns(authority, err) == 0)
        return authority;
    authority_close(authority);
    return nullptr;
}

void authority_close(struct authority *authority)
{
    if (!authority)
        return;
    credential_destroy(authority->credential);
    strv_clear(&authority->patterns);
    free(authority->trust);
    free(authority->folder);
    free(authority);
}

static int check_order(const struct authority *authority, const struct certificate_order *order,
                       struct error *err)
{
    struct name_text subject = name_format(order->subject);

    if (credential_expiry(authority->credential) <= time(nullptr))
        return error_set(err, "the CA has expired; make a new one with gridadmin ca");
    if (name_check(order->subject, err) < 0 || key_check_strength(order->key, err) < 0)
        return -1;
    if (subject_equal(subject.text, name_of_subject(authority->credential->certificate).text))
        return error_set(err, "\"%s\" is the CA's own subject; choose another", subject.text);
    if (signing_policy_allows(&authority->patterns, subject.text))
        return 0;
    return error_set(err,
                     "sites would refuse \"%s\", which is outside the CA's signing policy; choose "
                     "a subject like %s, or widen the policy in %s and at the sites",
                     subject.text, authority->patterns.items[0], authority->trust);
}

X509 *authority_issue(const struct authority *authority, const struct certificate_order *order,
                      struct error *err)
{
    if (check_order(authority, order, err) < 0)
        return nullptr;
    return certificate_issue(order, authority->credential, err);
}

X509_NAME *authority_name_host(const struct authority *authority, const char *host,
                               struct error *err)
{
    const char *pattern = authority->patterns.items[0];
    size_t fixed = strcspn(pattern, "*?");

    while (fixed > 0 && pattern[fixed] != '/')
        fixed--;
    /* A CN is short, but the whole name is in the subjectAltName. */
    char *text = xasprintf("%.*s/CN=%.*s", (int)fixed, pattern, ub_common_name, host);
    X509_NAME *name = name_parse(text, err);
    free(text);
    return name;
}

int authority_export(const struct authority *authority, const char *trust, struct error *err)
{
    const X509 *ca = authority->credential->certificate;
    X509_CRL *crl;
    char *path;

    if (trust_add(trust, ca, &authority->patterns, err) < 0)
        return -1;
    int result = trust_find_crl(authority->trust, ca, &crl, &path, err);
    if (result < 0)
        error_prefix(err, "cannot use %s", path);
    else if (crl)
        result = trust_add_crl(trust, crl, err);
    X509_CRL_free(crl);
    free(path);
    return result;
}
