/* gridproxy init */
#include "proxy/tools/gridproxy.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "proxy/certificate.h"
#include "proxy/chain.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/places.h"
#include "proxy/proxy.h"
#include "proxy/tools/passphrase.h"

#include <openssl/x509v3.h>
#include <sys/stat.h>

enum { DEFAULT_HOURS = 12, MAX_BITS = 8192, MAX_POLICY = 16 * 1024 };

static const struct option_spec options[] = {
    {.name = "valid", .value = "H:M", .help = "how long it lasts (12:00); also 90m, 3d"},
    {.name = "hours", .value = "H", .help = "the same, in hours"},
    {.name = "bits", .value = "N", .help = "size of its RSA key (2048)"},
    {.name = "cert", .value = "FILE", .help = "your certificate, or a PKCS#12 file"},
    {.name = "key", .value = "FILE", .help = "your key"},
    {.name = "out", .value = "FILE", .help = "where to write the proxy"},
    PWSTDIN_OPTION,
    {.name = "verify", .help = "check it as a site would"},
    {.name = "certdir", .value = "DIR", .help = "the trust folder for -verify"},
    {.name = "limited", .help = "a proxy that cannot start jobs"},
    {.name = "independent", .help = "a proxy with none of your rights"},
    {.name = "policy", .value = "FILE", .help = "a restricted proxy, with this policy"},
    {.name = "policy-language", .alias = "pl", .value = "OID", .help = "that policy's language"},
    {.name = "path-length", .value = "N", .help = "let at most N proxies follow from it"},
    {.name = "rfc", .help = "the RFC 3820 format, which is the only one"},
    {.name = "quiet", .alias = "q", .help = "print nothing but errors and warnings"},
    {.name = "debug", .help = "name the files that are used"},
    {.name = "old"},
    {.name = "draft"},
    {},
};

struct init_plan {
    struct proxy_order order;
    long lifetime, bits;
    char *policy, *out;
    struct user_files files;
};

static int choose_kind(const struct invocation *call, struct init_plan *plan, struct error *err)
{
    const char *policy = option_value(call, "policy");
    bool limited = option_value(call, "limited"), independent = option_value(call, "independent");
    struct proxy_order *order = &plan->order;

    if (option_value(call, "old") || option_value(call, "draft"))
        return error_set(err, "%s asks for an obsolete format that sites refuse; leave it out",
                         option_value(call, "old") ? "-old" : "-draft");
    order->language = option_value(call, "policy-language");
    if (policy && !order->language)
        return error_set(err, "-policy needs the policy's language; add -pl OID");
    if (limited + independent + (order->language != nullptr) > 1)
        return error_set(err, "-limited, -independent and -pl exclude each other; use one");
    if (policy && !(plan->policy = file_read(policy, MAX_POLICY, &order->policy_size, err)))
        return -1;
    order->policy = plan->policy;
    order->kind = order->language ? PROXY_RESTRICTED : PROXY_FULL;
    if (limited || independent)
        order->kind = limited ? PROXY_LIMITED : PROXY_INDEPENDENT;
    return 0;
}

static int check_destination(const struct init_plan *plan, const struct credential *user,
                             struct error *err)
{
    struct stat status;

    if (lstat(plan->out, &status) < 0)
        return 0;
    if (!S_ISREG(status.st_mode))
        return error_set(err, "%s is not a plain file; remove it, or name another with -out",
                         plan->out);
    if (proxy_kind_of(user->certificate) == PROXY_NONE
        && (file_is_same(plan->out, plan->files.key)
            || file_is_same(plan->out, plan->files.certificate)))
        return error_set(err, "the proxy would overwrite your own %s; name another file with -out",
                         plan->out);
    return 0;
}

static int make_plan(const struct invocation *call, struct init_plan *plan, struct error *err)
{
    const char *out = option_value(call, "out");

    plan->out = out ? xstrdup(out) : place_of_proxy();
    if (choose_kind(call, plan, err) < 0 || option_lifetime(call, &plan->lifetime, err) < 0
        || option_number(call, "bits", 1, MAX_BITS, &plan->bits, err) < 0
        || option_number(call, "path-length", 0, INT_MAX, &plan->order.path_length, err) < 0)
        return -1;
    if (plan->bits < KEY_MIN_RSA_BITS)
        return error_set(err, "-bits %ld is too weak for TLS; use %d or more", plan->bits,
                         KEY_MIN_RSA_BITS);
    if (plan->lifetime == 0)
        return error_set(err, "a proxy that lasts no time is of no use; give a longer -valid");
    return user_credential_find(option_value(call, "cert"), option_value(call, "key"), &plan->files,
                                err);
}

/* A root CA that came along in the user's file has no place in a proxy. */
static void drop_roots(struct credential *user)
{
    for (int i = sk_X509_num(user->issuers); i-- > 0;)
        if (X509_self_signed(sk_X509_value(user->issuers, i), 0) == 1)
            X509_free(sk_X509_delete(user->issuers, i));
}

static int check_user(const struct credential *user, const char *path, struct error *err)
{
    double left = difftime(credential_expiry(user), time(nullptr));
    double early = difftime(certificate_start(user->certificate), time(nullptr));

    if (left <= 0)
        return error_set(err, "the certificate %s expired %s ago; ask your CA for a new one", path,
                         duration_format(-left).text);
    if (early > 0)
        return error_set(err,
                         "the certificate %s is not valid for another %s; check this machine's "
                         "clock",
                         path, duration_format(early).text);
    if (X509_get_extension_flags(user->certificate) & EXFLAG_CA)
        return error_set(err, "%s is a CA's certificate; use one that it issued to you", path);
    return key_check_strength(user->key, err) < 0 ? error_prefix(err, "cannot use %s", path) : 0;
}

static int verify(const struct invocation *call, X509 *proxy, const struct credential *user,
                  struct error *err)
{
    const char *named = option_value(call, "certdir");
    char *trust = named ? xstrdup(named) : place_of_trust();
    struct chain_user verified;

    if (!trust)
        return error_set(err, "there is no trust folder to verify against; name one with -certdir");
    STACK_OF(X509) *issuers = xcheck(sk_X509_dup(user->issuers));
    sk_X509_unshift(issuers, user->certificate);
    int result = chain_verify_user(proxy, issuers, trust, &verified, err);
    if (result < 0)
        error_prefix(err, "a site that trusts %s would refuse the proxy", trust);
    else if (verified.expiry < certificate_expiry(proxy))
        log_line("warning: sites will take the proxy for only %s, because its CA expires then",
                 duration_format(difftime(verified.expiry, time(nullptr))).text);
    sk_X509_free(issuers);
    free(trust);
    return result;
}

static int save(const char *path, const X509 *proxy, const EVP_PKEY *key,
                const struct credential *user, struct error *err)
{
    BIO *writer = pem_writer();

    pem_add_certificate(writer, proxy);
    pem_add_key(writer, key, nullptr);
    pem_add_certificate(writer, user->certificate);
    pem_add_certificates(writer, user->issuers);
    return pem_save(writer, path, 0600, err);
}

static void report(const struct invocation *call, const struct init_plan *plan, const X509 *proxy,
                   const struct credential *user)
{
    const X509 *identity = proxy_identity(user);
    time_t expiry = certificate_expiry(proxy);
    char date[64];

    if (expiry < plan->order.expiry)
        log_line("warning: the proxy lasts only %s, because your certificate expires then",
                 duration_format(difftime(expiry, time(nullptr))).text);
    if (plan->order.path_length == 0)
        log_line("warning: with -path-length 0 the proxy cannot be delegated, so it runs no job");
    if (option_value(call, "quiet"))
        return;
    printf("Your identity: %s\n", name_of_subject(identity ? identity : user->certificate).text);
    if (option_value(call, "verify"))
        puts("Proxy Verify OK");
    strftime(date, sizeof date, "%a %b %e %H:%M:%S %Y", localtime(&expiry));
    printf("Your proxy is valid until: %s\n", date);
}

static int create(const struct invocation *call, struct init_plan *plan, struct credential *user,
                  struct error *err)
{
    int result = -1;

    drop_roots(user);
    if (check_user(user, plan->files.certificate, err) < 0
        || check_destination(plan, user, err) < 0)
        return -1;
    EVP_PKEY *key = key_create_rsa((int)plan->bits);
    plan->order.expiry = time(nullptr) + plan->lifetime;
    X509 *proxy = proxy_sign(user, key, &plan->order, err);
    if (proxy && (!option_value(call, "verify") || verify(call, proxy, user, err) == 0))
        result = save(plan->out, proxy, key, user, err);
    if (result == 0)
        report(call, plan, proxy, user);
    X509_free(proxy);
    EVP_PKEY_free(key);
    return result;
}

static int run(const struct invocation *call, struct error *err)
{
    struct init_plan plan = {.order.path_length = -1,
                             .lifetime = (long)DEFAULT_HOURS * SECONDS_PER_HOUR,
                             .bits = KEY_MIN_RSA_BITS};
    struct credential *user = nullptr;
    int result = make_plan(call, &plan, err);

    if (result == 0 && option_value(call, "debug"))
        log_line("certificate %s, key %s, proxy %s", plan.files.certificate, plan.files.key,
                 plan.out);
    if (result == 0) {
        user = user_credential_load(&plan.files, passphrase_source_for(call), err);
        result = user ? create(call, &plan, user, err) : -1;
    }
    credential_destroy(user);
    free(plan.files.certificate);
    free(plan.files.key);
    free(plan.policy);
    free(plan.out);
    return result;
}

const struct subcommand init_command = {
    .name = "init",
    .operands = "",
    .summary = "Make a proxy from your certificate and key.",
    .options = options,
    .run = run,
};
