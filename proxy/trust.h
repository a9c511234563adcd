/* A trust folder: for each CA, HASH.0, HASH.signing_policy and perhaps the CRL HASH.r0.
 * Nothing is cached, so edits apply at once. */
#ifndef PROXY_TRUST_H
#define PROXY_TRUST_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <openssl/x509.h>

/* A file of this name in the folder, whatever it holds, lets the system's CAs vouch for hosts. */
#define TRUST_SYSTEM_FILE "use-system-cas"

bool trust_admits_system(const char *folder);

/* The path, to free, of the file HASH.`suffix` for the CA of this name. */
char *trust_path(const char *folder, const X509_NAME *ca, const char *suffix);

/* Append the paths of the files HASH.N in the folder, sorted. Fails if it cannot be read. */
int trust_list(const char *folder, struct strv *paths, struct error *err);

/* Whether the folder's HASH.N files hold more than one distinct certificate. */
bool trust_has_several(const char *folder);

/* Append the patterns of the CA's signing policy. Returns 1; 0 if it has no such file; or -1 with
 * `err` and `*line` set as by signing_policy_parse(). */
int trust_read_policy(const char *folder, const X509 *ca, struct strv *patterns, int *line,
                      struct error *err);

/* The CRL in a file, PEM or DER, or nullptr with `err` set. */
X509_CRL *trust_read_crl(const char *path, struct error *err);

/* The newest CRL that `ca` signed. Returns 1 with `*crl` set; 0 if it has none; or -1 with `err`
 * set if one cannot be read or none is really the CA's. `*path`, to free in every case, is the
 * file in question or nullptr. */
int trust_find_crl(const char *folder, const X509 *ca, X509_CRL **crl, char **path,
                   struct error *err);

/* Add a CA to the folder, with a signing policy unless `patterns` is nullptr. */
int trust_add(const char *folder, const X509 *ca, const struct strv *patterns, struct error *err);

/* Put a CRL in the folder, in place of its CA's earlier one. */
int trust_add_crl(const char *folder, const X509_CRL *crl, struct error *err);

#endif
