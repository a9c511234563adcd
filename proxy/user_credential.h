/* A person's long-lived credential, whose key may need a passphrase. */
#ifndef PROXY_USER_CREDENTIAL_H
#define PROXY_USER_CREDENTIAL_H

#include "proxy/credential.h"

/* Returns the passphrase of the file at `path`, to release with secret_free(), or nullptr with
 * `err` set. */
typedef char *passphrase_source(const char *path, struct error *err);

struct user_files {
    char *certificate, *key; /* both to free; the same for PKCS#12 */
};

/* Fill in whichever of the two is nullptr from $X509_USER_CERT, $X509_USER_KEY and ~/.globus.
 * Fails if there is no such certificate. */
int user_credential_find(const char *certificate, const char *key, struct user_files *files,
                         struct error *err);

/* Load PEM files, or a PKCS#12 file named *.p12 or *.pfx, calling `ask` only for an encrypted key.
 * The key's file must be closed to other accounts. Returns nullptr with `err` set on failure. */
struct credential *user_credential_load(const struct user_files *files, passphrase_source *ask,
                                        struct error *err);

#endif
