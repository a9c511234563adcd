/* A certificate with its key and issuers: a user's, a host's, or a proxy. */
#ifndef PROXY_CREDENTIAL_H
#define PROXY_CREDENTIAL_H

#include "proxy/key_file.h"

#include <openssl/x509.h>
#include <time.h>

struct credential {
    X509 *certificate;
    EVP_PKEY *key;
    STACK_OF(X509) * issuers;
};

/* Load the proxy at `path`, or if that is nullptr the one at $X509_USER_PROXY or in the usual
 * place. The file must belong to the caller and be closed to everyone else. Checks the lifetime but
 * not the signatures: trust is the peer's decision. Returns nullptr with `err` set on failure. */
struct credential *credential_load_proxy(const char *path, struct error *err);

/* A host's certificate, with any chain that follows it in the file, and its plain key, which must
 * belong together. Never prompts. On failure `*faulty_path` is one of the two paths. */
struct credential *credential_parse_host(const struct host_files *files, const char **faulty_path,
                                         struct error *err);

/* The first step of credential_load_proxy(): a proxy that may be expired, weak or of any format. */
struct credential *credential_read_proxy(const char *path, struct error *err);

/* Make a credential from `certificates`, its own first, and `key`. Takes both, even when it fails
 * because they do not belong together. */
struct credential *credential_create(STACK_OF(X509) * certificates, EVP_PKEY *key,
                                     struct error *err);

/* Write its certificates to one file and its key, encrypted unless `passphrase` is nullptr, to
 * another that only the caller can read. */
int credential_save(const struct credential *credential, const char *certificate_path,
                    const char *key_path, const char *passphrase, struct error *err);

/* Fails if something is at `path` already, so that no key is ever overwritten. */
int credential_check_vacant(const char *path, struct error *err);

/* Its certificates in order: its own is number 0, and the issuers follow. */
int credential_length(const struct credential *credential);
X509 *credential_at(const struct credential *credential, int index);

/* The earliest expiry among its certificates. */
time_t credential_expiry(const struct credential *credential);

/* Wipe the key and free. Accepts nullptr. */
void credential_destroy(struct credential *credential);

#endif
