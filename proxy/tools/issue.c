/* gridadmin ca, user and sign */
#include "proxy/tools/gridadmin.h"

#include "common/util/file.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "proxy/host_name.h"
#include "proxy/key.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/tools/passphrase.h"

#include <openssl/pem.h>
#include <string.h>

enum { CA_DAYS = 3650, USER_DAYS = 365 };

static int run_ca(const struct invocation *call, struct error *err)
{
    const char *folder = call->operands[0];
    X509_NAME *subject = name_parse(option_value(call, "subject"), err);
    struct strv patterns = {};
    time_t expiry;
    int result = -1;

    option_values(call, "signs", &patterns);
    if (subject && option_expiry(call, CA_DAYS, &expiry, err) == 0)
        result = authority_create(folder, subject, &patterns, expiry, err);
    if (result == 0)
        log_line("made the CA; hand out %s/certificates, and keep %s/cakey.pem secret", folder,
                 folder);
    strv_clear(&patterns);
    X509_NAME_free(subject);
    return result;
}

const struct subcommand ca_command = {
    .name = "ca",
    .operands = "DIR",
    .summary = "Make a CA. DIR/certificates is the trust folder to hand out.",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const struct option_spec[]){
            {.name = "subject",
             .value = "S",
             .help = "such as \"/O=Example/CN=Example CA\"",
             .required = true},
            {.name = "signs",
             .value = "PATTERN",
             .help = "subjects it may sign (its own /O=.../*); repeatable"},
            {.name = "days", .value = "N", .help = "how long it lasts (3650)"},
            {},
        },
    .run = run_ca,
};

static int save_user(const struct invocation *call, const struct credential *user,
                     const char *key_path, struct error *err)
{
    char *certificate_path = path_join(call->operands[0], "usercert.pem"), *passphrase = nullptr;
    int result = -1;

    if ((option_value(call, "no-passphrase")
         || (passphrase = passphrase_choose(call, key_path, err)))
        && folder_create(call->operands[0], 0755, err) == 0)
        result = credential_save(user, certificate_path, key_path, passphrase, err);
    if (result == 0)
        log_line("made %s and %s", certificate_path, key_path);
    secret_free(passphrase);
    free(certificate_path);
    return result;
}

static int run_user(const struct invocation *call, struct error *err)
{
    char *key_path = path_join(call->operands[0], "userkey.pem");
    X509_NAME *subject = name_parse(option_value(call, "subject"), err);
    struct certificate_order order = {.role = CERTIFICATE_USER, .subject = subject};
    struct credential *user = xcalloc(1, sizeof *user);
    struct authority *authority = nullptr;
    int result = -1;

    if (subject && option_expiry(call, USER_DAYS, &order.expiry, err) == 0
        && credential_check_vacant(key_path, err) == 0
        && (authority = option_authority(call, err))) {
        order.key = user->key = key_create_rsa(KEY_MIN_RSA_BITS);
        if ((user->certificate = authority_issue(authority, &order, err)))
            result = save_user(call, user, key_path, err);
    }
    authority_close(authority);
    credential_destroy(user);
    X509_NAME_free(subject);
    free(key_path);
    return result;
}

const struct subcommand user_command = {
    .name = "user",
    .operands = "DIR",
    .summary = "Make DIR/usercert.pem and DIR/userkey.pem.",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const struct option_spec[]){
            CA_OPTION,
            {.name = "subject",
             .value = "S",
             .help = "such as \"/O=Example/CN=Test User\"",
             .required = true},
            {.name = "no-passphrase", .help = "leave the key unencrypted"},
            PWSTDIN_OPTION,
            {.name = "days", .value = "N", .help = "how long it lasts (365)"},
            {},
        },
    .run = run_user,
};

static X509_REQ *load_request(const char *path, struct error *err)
{
    char *text = file_read_text(strcmp(path, "-") == 0 ? "/dev/stdin" : path, PEM_MAX_FILE, err);

    if (!text)
        return nullptr;
    BIO *reader = pem_reader(text);
    X509_REQ *request = PEM_read_bio_X509_REQ(reader, nullptr, nullptr, "");
    BIO_free(reader);
    free(text);
    if (request && X509_REQ_verify(request, X509_REQ_get0_pubkey(request)) == 1)
        return request;
    error_format(err, "%s holds no sound certificate request; make one with openssl req -new",
                 path);
    X509_REQ_free(request);
    return nullptr;
}

/* Whoever holds a host's certificate can pose as that site, so the CA's operator names the hosts,
 * never the request. */
static int check_asks_for_no_host(X509_REQ *request, struct error *err)
{
    STACK_OF(X509_EXTENSION) *extensions = X509_REQ_get_extensions(request);
    GENERAL_NAMES *names = X509V3_get_d2i(extensions, NID_subject_alt_name, nullptr, nullptr);
    struct strv asked = {};
    int result = 0;

    host_names_list(names, &asked);
    if (asked.count > 0)
        result = error_set(err,
                           "the request is for the host %s; if it came from that host's "
                           "administrator, confirm each of its names with --host",
                           asked.items[0]);
    strv_clear(&asked);
    GENERAL_NAMES_free(names);
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
    return result;
}

static int sign_request(const struct invocation *call, X509_REQ *request, const struct strv *hosts,
                        struct error *err)
{
    struct certificate_order order = {.role = hosts->count ? CERTIFICATE_HOST : CERTIFICATE_USER,
                                      .subject = X509_REQ_get_subject_name(request),
                                      .key = X509_REQ_get0_pubkey(request),
                                      .hosts = hosts->count ? hosts : nullptr};
    struct authority *authority;

    if ((hosts->count == 0 && check_asks_for_no_host(request, err) < 0)
        || option_expiry(call, USER_DAYS, &order.expiry, err) < 0
        || !(authority = option_authority(call, err)))
        return -1;
    X509 *certificate = authority_issue(authority, &order, err);
    authority_close(authority);
    if (!certificate)
        return -1;
    PEM_write_X509(stdout, certificate);
    log_line("signed \"%s\" as a %s", name_of_subject(certificate).text,
             hosts->count ? "host" : "user");
    X509_free(certificate);
    return 0;
}

static int run_sign(const struct invocation *call, struct error *err)
{
    struct strv hosts = {};
    X509_REQ *request = nullptr;
    int result = -1;

    if (option_hosts(call, &hosts, err) == 0 && (request = load_request(call->operands[0], err)))
        result = sign_request(call, request, &hosts, err);
    X509_REQ_free(request);
    strv_clear(&hosts);
    return result;
}

const struct subcommand sign_command = {
    .name = "sign",
    .operands = "REQUEST",
    .summary = "Print a certificate for a request, so that its key need not travel.",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const struct option_spec[]){
            CA_OPTION,
            {.name = "host", .value = "H", .help = "make it a host's, for this name; repeatable"},
            {.name = "days", .value = "N", .help = "how long it lasts (365)"},
            PWSTDIN_OPTION,
            {},
        },
    .run = run_sign,
};
