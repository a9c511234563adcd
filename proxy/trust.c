#include "proxy/trust.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/name.h"
#include "proxy/pem.h"
#include "proxy/signing_policy.h"

#include <dirent.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CRL = 64 * 1024 * 1024, HASH_DIGITS = 8 };

char *trust_path(const char *folder, const X509_NAME *ca, const char *suffix)
{
    return xasprintf("%s/%08lx.%s", folder, X509_NAME_hash_ex(ca, nullptr, nullptr, nullptr),
                     suffix);
}

bool trust_admits_system(const char *folder)
{
    char *path = path_join(folder, TRUST_SYSTEM_FILE);
    bool admits = access(path, F_OK) == 0;

    free(path);
    return admits;
}

/* A dangling link or a file that we may not see is an error for its reader, not an absence. */
static bool is_absent(const char *path)
{
    struct stat status;

    return lstat(path, &status) < 0 && errno == ENOENT;
}

static int names_a_ca(const struct dirent *entry)
{
    const char *name = entry->d_name;

    if (strspn(name, "0123456789abcdef") != HASH_DIGITS || name[HASH_DIGITS] != '.')
        return 0;
    name += HASH_DIGITS + 1;
    return *name && !name[strspn(name, "0123456789")];
}

int trust_list(const char *folder, struct strv *paths, struct error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, names_a_ca, alphasort);

    if (count < 0)
        return error_set(err, "cannot read the trust folder %s: %m", folder);
    for (int i = 0; i < count; i++) {
        strv_take(paths, path_join(folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return 0;
}

/* Whether the file holds a certificate other than `*first`, which is set if it is nullptr.
 * Compares bytes, since decoding is slow. */
static bool holds_another(const char *path, BUF_MEM *first)
{
    BIO *file = BIO_new_file(path, "re");
    unsigned char *der;
    long size;
    bool another = false;

    while (
        file && !another
        && PEM_bytes_read_bio(&der, &size, nullptr, PEM_STRING_X509_TRUSTED, file, nullptr, "")) {
        if (first->length == 0 && BUF_MEM_grow(first, (size_t)size))
            memcpy(first->data, der, (size_t)size);
        another = first->length != (size_t)size || memcmp(first->data, der, (size_t)size) != 0;
        OPENSSL_free(der);
    }
    BIO_free(file);
    ERR_clear_error();
    return another;
}

bool trust_has_several(const char *folder)
{
    struct strv paths = {};
    struct error unreadable;
    BUF_MEM *first = xcheck(BUF_MEM_new());
    bool several = trust_list(folder, &paths, &unreadable) < 0;

    for (size_t i = 0; !several && i < paths.count; i++)
        several = holds_another(paths.items[i], first);
    BUF_MEM_free(first);
    strv_clear(&paths);
    return several;
}

int trust_read_policy(const char *folder, const X509 *ca, struct strv *patterns, int *line,
                      struct error *err)
{
    char *path = trust_path(folder, X509_get_subject_name(ca), "signing_policy"), *text = nullptr;
    int result = 1;

    *line = 0;
    if (is_absent(path))
        result = 0;
    else if (!(text = file_read_text(path, PEM_MAX_FILE, err))
             || signing_policy_parse(text, name_of_subject(ca).text, patterns, line, err) < 0)
        result = -1;
    free(text);
    free(path);
    return result;
}

X509_CRL *trust_read_crl(const char *path, struct error *err)
{
    size_t size;
    char *data = file_read(path, MAX_CRL, &size, err);
    const unsigned char *der = (const unsigned char *)data;

    if (!data)
        return nullptr;
    X509_CRL *crl = d2i_X509_CRL(nullptr, &der, (long)size);
    if (!crl && file_clean_text(data, size, err) == 0) {
        BIO *reader = pem_reader(data);
        crl = PEM_read_bio_X509_CRL(reader, nullptr, nullptr, "");
        BIO_free(reader);
    }
    if (!crl)
        error_format(err, "the CRL is damaged; get a fresh copy from the CA");
    ERR_clear_error();
    free(data);
    return crl;
}

static bool is_newer(const X509_CRL *crl, const X509_CRL *than)
{
    return !than
           || ASN1_TIME_compare(X509_CRL_get0_lastUpdate(crl), X509_CRL_get0_lastUpdate(than)) >= 0;
}

int trust_find_crl(const char *folder, const X509 *ca, X509_CRL **crl, char **path,
                   struct error *err)
{
    *crl = nullptr;
    *path = nullptr;
    for (int number = 0;; number++) {
        char suffix[16];
        snprintf(suffix, sizeof suffix, "r%d", number);
        char *next_path = trust_path(folder, X509_get_subject_name(ca), suffix);
        if (is_absent(next_path)) {
            free(next_path);
            break;
        }
        X509_CRL *next = trust_read_crl(next_path, err);
        bool best =
            next && X509_CRL_verify(next, X509_get0_pubkey(ca)) == 1 && is_newer(next, *crl);
        ERR_clear_error();
        if (best || !next || !*path) {
            free(*path);
            *path = xstrdup(next_path);
            X509_CRL_free(*crl);
            *crl = best ? next : nullptr;
        }
        free(next_path);
        if (!next)
            return -1;
        if (!best)
            X509_CRL_free(next);
    }
    if (*path && !*crl)
        return error_set(err, "the CRL was not signed by this CA; get a fresh copy from the CA");
    return *crl != nullptr;
}

static int add_policy(const char *folder, const X509 *ca, const struct strv *patterns,
                      struct error *err)
{
    char *path = trust_path(folder, X509_get_subject_name(ca), "signing_policy");
    char *text = signing_policy_format(name_of_subject(ca).text, patterns);
    int result = file_replace(path, text, strlen(text), 0644, err);

    free(text);
    free(path);
    return result;
}

int trust_add(const char *folder, const X509 *ca, const struct strv *patterns, struct error *err)
{
    if (folder_create(folder, 0755, err) < 0
        || (patterns && add_policy(folder, ca, patterns, err) < 0))
        return -1;
    char *path = trust_path(folder, X509_get_subject_name(ca), "0");
    BIO *writer = pem_writer();
    pem_add_certificate(writer, ca);
    int result = pem_save(writer, path, 0644, err);
    free(path);
    return result;
}

int trust_add_crl(const char *folder, const X509_CRL *crl, struct error *err)
{
    char *path = trust_path(folder, X509_CRL_get_issuer(crl), "r0");
    BIO *writer = pem_writer();

    PEM_write_bio_X509_CRL(writer, crl);
    int result = pem_save(writer, path, 0644, err);
    free(path);
    return result;
}
