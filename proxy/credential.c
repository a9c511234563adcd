#include "proxy/credential.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "proxy/certificate.h"
#include "proxy/key.h"
#include "proxy/pem.h"
#include "proxy/places.h"
#include "proxy/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct credential *credential_create(STACK_OF(X509) * certificates, EVP_PKEY *key,
                                     struct error *err)
{
    struct credential *credential = xcalloc(1, sizeof *credential);

    credential->certificate = sk_X509_shift(certificates);
    credential->issuers = certificates;
    credential->key = key;
    if (X509_check_private_key(credential->certificate, key) == 1)
        return credential;
    ERR_clear_error();
    error_format(err, "the key does not belong to the certificate; use the pair that was made "
                      "together, with that certificate first in its file");
    credential_destroy(credential);
    return nullptr;
}

struct credential *credential_read_proxy(const char *path, struct error *err)
{
    struct credential *proxy = nullptr;
    STACK_OF(X509) *certificates = nullptr;
    EVP_PKEY *key = nullptr;
    char *text = nullptr;

    if (access(path, F_OK) < 0 && errno == ENOENT) {
        error_format(err, "there is no proxy at %s; make one with gridproxy init", path);
        return nullptr;
    }
    if ((text = key_file_read_text(path, err)) && (certificates = pem_read_certificates(text, err))
        && (key = pem_read_key(text, nullptr, err)))
        proxy = credential_create(certificates, key, err);
    else
        pem_free_certificates(certificates);
    if (!proxy)
        error_prefix(err, "cannot use proxy %s", path);
    secret_free(text);
    return proxy;
}

static int check_usable(const struct credential *proxy, struct error *err)
{
    time_t left = credential_expiry(proxy) - time(nullptr);

    if (left <= 0)
        return error_set(err, "it expired %s ago; make a new one with gridproxy init",
                         duration_format((double)-left).text);
    if (proxy_check_format(proxy->certificate, err) < 0)
        return -1;
    return key_check_strength(proxy->key, err);
}

struct credential *credential_load_proxy(const char *path, struct error *err)
{
    char *place = path ? xstrdup(path) : place_of_proxy();
    struct credential *proxy = credential_read_proxy(place, err);

    if (proxy && check_usable(proxy, err) < 0) {
        error_prefix(err, "cannot use proxy %s", place);
        credential_destroy(proxy);
        proxy = nullptr;
    }
    free(place);
    return proxy;
}

struct credential *credential_parse_host(const struct host_files *files, const char **faulty_path,
                                         struct error *err)
{
    STACK_OF(X509) *certificates = pem_read_certificates(files->certificate, err);
    struct credential *host = nullptr;

    *faulty_path = certificates ? files->key_path : files->certificate_path;
    if (!certificates) {
        error_prefix(err, "cannot use %s", files->certificate_path);
        return nullptr;
    }
    EVP_PKEY *key = pem_read_key(files->key, nullptr, err);
    if (key)
        host = credential_create(certificates, key, err);
    else
        pem_free_certificates(certificates);
    if (!host)
        error_prefix(err, "cannot use key %s", files->key_path);
    return host;
}

int credential_save(const struct credential *credential, const char *certificate_path,
                    const char *key_path, const char *passphrase, struct error *err)
{
    BIO *writer = pem_writer();

    pem_add_key(writer, credential->key, passphrase);
    if (pem_save(writer, key_path, 0600, err) < 0)
        return -1;
    writer = pem_writer();
    pem_add_certificate(writer, credential->certificate);
    pem_add_certificates(writer, credential->issuers);
    return pem_save(writer, certificate_path, 0644, err);
}

int credential_check_vacant(const char *path, struct error *err)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0;
    return error_set(err, "%s exists already; move it away, or choose another folder", path);
}

int credential_length(const struct credential *credential)
{
    return 1 + (credential->issuers ? sk_X509_num(credential->issuers) : 0);
}

X509 *credential_at(const struct credential *credential, int index)
{
    return index == 0 ? credential->certificate : sk_X509_value(credential->issuers, index - 1);
}

time_t credential_expiry(const struct credential *credential)
{
    time_t first = certificate_expiry(credential->certificate);

    for (int i = 1; i < credential_length(credential); i++) {
        time_t expiry = certificate_expiry(credential_at(credential, i));
        first = expiry < first ? expiry : first;
    }
    return first;
}

void credential_destroy(struct credential *credential)
{
    if (!credential)
        return;
    X509_free(credential->certificate);
    EVP_PKEY_free(credential->key);
    pem_free_certificates(credential->issuers);
    free(credential);
}
