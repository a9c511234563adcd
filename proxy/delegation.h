/* Delegation in which no key travels: the site makes the key, and the user signs its public half.
 */
#ifndef PROXY_DELEGATION_H
#define PROXY_DELEGATION_H

#include "proxy/credential.h"

/* At the site: a new key, P-256 or RSA-2048, to release with EVP_PKEY_free(). Its public half is
 * put in `*request` as PEM text, to free. */
EVP_PKEY *delegation_request(bool rsa, char **request);

/* At the submit host: a limited proxy for that public key, lasting as long as `signer`.
 * Returns it and its issuers as PEM text, to free, or nullptr with `err` set. */
char *delegation_sign(const struct credential *signer, const char *request, struct error *err);

/* At the site: check that `chain` is for `key`, and return the text of a proxy file, to wipe and
 * free; or nullptr with `err` set. */
char *delegation_accept(EVP_PKEY *key, const char *chain, struct error *err);

#endif
