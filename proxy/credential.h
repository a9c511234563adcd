/* A certificate with its key and issuers: a user's, a host's, or a proxy. */
#ifndef PROXY_CREDENTIAL_H
#define PROXY_CREDENTIAL_H

#include "common/error.h"

#include <openssl/x509.h>
#include <time.h>

struct credential {
    X509 *certificate;
    EVP_PKEY *key;
    STACK_OF(X509) * issuers;
};

/* Load the proxy at `path`, or if that is NULL the one at $X509_USER_PROXY or in the usual place.
 * The file must belong to the caller and be closed to everyone else. Checks the lifetime but not
 * the signatures: trust is the peer's decision. Returns NULL with `err` set on failure. */
struct credential *credential_load_proxy(const char *path, struct error *err);

/* Load a host's certificate, with any chain that follows it in the file, and its plain key.
 * Checks the key's file mode and that the two belong together. Never prompts. */
struct credential *credential_load_host(const char *certificate_path, const char *key_path,
                                        struct error *err);

/* When the first of its certificates expires. */
time_t credential_expiry(const struct credential *credential);

/* Wipe the key and free. Accepts NULL. */
void credential_destroy(struct credential *credential);

#endif
