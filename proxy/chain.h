/* Verifying a chain by GSI's rules, with refusals in words for the user. */
#ifndef PROXY_CHAIN_H
#define PROXY_CHAIN_H

#include "common/util/error.h"

#include <openssl/x509.h>

/* Certificates in a chain, the CA's included. */
enum { CHAIN_MAX_LENGTH = 32 };

struct chain_user {
    X509 *certificate; /* the user's own: one of those that were passed in */
    bool may_act;      /* every proxy in the chain is a full one */
    time_t expiry;     /* the earliest in the chain, the CA's included */
};

/* Verify a user's certificate or proxy, which came with `issuers` (nullptr for none), against the
 * trust folder. `user` is set only on success. */
int chain_verify_user(X509 *leaf, STACK_OF(X509) * issuers, const char *trust,
                      struct chain_user *user, struct error *err);

/* Verify a site's host certificate, but not its name, against the folder `trust`. The system's CAs
 * count too if that is nullptr, or if the folder admits them; the folder's CRLs then still apply.
 */
int chain_verify_host(X509 *leaf, STACK_OF(X509) * issuers, const char *trust, struct error *err);

/* The same at a site, for the server of an https URL. The system's CAs always count. */
int chain_verify_url_host(X509 *leaf, STACK_OF(X509) * issuers, const char *trust,
                          struct error *err);

#endif
