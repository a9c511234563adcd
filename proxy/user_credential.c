#include "proxy/user_credential.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/pem.h"
#include "proxy/places.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <string.h>
#include <unistd.h>

static bool is_pkcs12(const char *path)
{
    const char *suffix = strrchr(path, '.');

    return suffix && (strcasecmp(suffix, ".p12") == 0 || strcasecmp(suffix, ".pfx") == 0);
}

int user_credential_find(const char *certificate, const char *key, struct user_files *files,
                         struct error *err)
{
    char *usual = place_in_globus_folder("usercert.pem");
    char *bundle = place_in_globus_folder("usercred.p12");

    /* A PKCS#12 file named by an option holds the key, whatever the environment says. */
    if (!key && !(certificate && is_pkcs12(certificate)))
        key = place_from_environment("X509_USER_KEY");
    if (!certificate)
        certificate = key && is_pkcs12(key) ? key : place_from_environment("X509_USER_CERT");
    if (!certificate)
        certificate = access(usual, F_OK) < 0 && access(bundle, F_OK) == 0 ? bundle : usual;
    if (is_pkcs12(certificate))
        key = certificate;
    files->certificate = xstrdup(certificate);
    files->key = key ? xstrdup(key) : place_in_globus_folder("userkey.pem");
    free(bundle);
    free(usual);
    if (access(files->certificate, F_OK) < 0 && errno == ENOENT)
        return error_set(err,
                         "there is no certificate at %s; name yours with -cert and -key, or get "
                         "one from your CA (see gridadmin user)",
                         files->certificate);
    return 0;
}

/* Browsers and older tools still encrypt with RC2, which only the legacy provider has. */
static bool unpack(PKCS12 *bundle, const char *passphrase, EVP_PKEY **key, X509 **certificate,
                   STACK_OF(X509) * *others)
{
    OSSL_PROVIDER *legacy = OSSL_PROVIDER_try_load(nullptr, "legacy", 1);
    bool unpacked = PKCS12_parse(bundle, passphrase, key, certificate, others) == 1;

    if (legacy)
        OSSL_PROVIDER_unload(legacy);
    return unpacked;
}

static struct credential *open_bundle(PKCS12 *bundle, const char *passphrase, struct error *err)
{
    STACK_OF(X509) *certificates = nullptr;
    X509 *certificate = nullptr;
    EVP_PKEY *key = nullptr;

    if (unpack(bundle, passphrase, &key, &certificate, &certificates) && key && certificate) {
        certificates = certificates ? certificates : xcheck(sk_X509_new_null());
        sk_X509_unshift(certificates, certificate);
        return credential_create(certificates, key, err);
    }
    if (PKCS12_mac_present(bundle) && !PKCS12_verify_mac(bundle, passphrase, -1))
        error_format(err, "the passphrase is wrong; try again");
    else
        error_format(err, "no certificate and key can be read from it; export both again");
    pem_free_certificates(certificates);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return nullptr;
}

static struct credential *read_pkcs12(const char *path, const char *data, size_t size,
                                      passphrase_source *ask, struct error *err)
{
    PKCS12 *bundle = d2i_PKCS12(nullptr, (const unsigned char **)&data, (long)size);
    struct credential *credential = nullptr;
    char *passphrase = nullptr;

    if (!bundle)
        error_format(err, "it is not a PKCS#12 file; export it again");
    else if (PKCS12_verify_mac(bundle, "", 0) || PKCS12_verify_mac(bundle, nullptr, 0))
        credential = open_bundle(bundle, "", err);
    else if ((passphrase = ask(path, err)))
        credential = open_bundle(bundle, passphrase, err);
    secret_free(passphrase);
    PKCS12_free(bundle);
    ERR_clear_error();
    return credential;
}

/* Takes `certificates`. */
static struct credential *read_pem(STACK_OF(X509) * certificates, const char *path, char *text,
                                   size_t size, passphrase_source *ask, struct error *err)
{
    char *passphrase = nullptr;
    EVP_PKEY *key = nullptr;

    if (file_clean_text(text, size, err) == 0
        && (!pem_key_is_encrypted(text) || (passphrase = ask(path, err))))
        key = pem_read_key(text, passphrase, err);
    secret_free(passphrase);
    if (key)
        return credential_create(certificates, key, err);
    pem_free_certificates(certificates);
    return nullptr;
}

struct credential *user_credential_load(const struct user_files *files, passphrase_source *ask,
                                        struct error *err)
{
    STACK_OF(X509) *certificates = nullptr;
    struct credential *credential = nullptr;
    size_t size = 0;

    if (!is_pkcs12(files->key) && !(certificates = pem_load_certificates(files->certificate, err)))
        return nullptr;
    char *data = key_file_read(files->key, &size, err);
    if (!data)
        pem_free_certificates(certificates);
    else if (certificates)
        credential = read_pem(certificates, files->key, data, size, ask, err);
    else
        credential = read_pkcs12(files->key, data, size, ask, err);
    if (!credential)
        error_prefix(err, "cannot use key %s", files->key);
    if (data)
        explicit_bzero(data, size);
    free(data);
    return credential;
}
