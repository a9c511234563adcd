/* The state of one verification, shared by chain.c, ca_rules.c and refusal.c. Not for use outside
 * proxy/. */
#ifndef PROXY_VERIFICATION_H
#define PROXY_VERIFICATION_H

#include "common/util/error.h"

#include <openssl/x509.h>

struct verification {
    X509 *leaf;
    STACK_OF(X509) * issuers;
    const char *trust;
    bool of_host;
    bool of_url; /* the host is a web server, and a site is checking it */

    STACK_OF(X509) * chain; /* from the leaf to the root, once OpenSSL has verified it */
    int first_trusted;      /* where the certificates that came from the store begin */
    bool ca_unknown;        /* refused only because nothing vouches for the CA */
};

/* The rules that GSI adds from the trust folder, for a chain that OpenSSL has verified. */
int check_revocation(const struct verification *check, struct error *err);
int check_signing_policies(struct verification *check, struct error *err);

/* Put OpenSSL's refusal in words for the user. Returns -1. */
int refusal_explain(struct verification *check, X509_STORE_CTX *context, struct error *err);

/* `err` is the folder's refusal of a host that the system's CAs vouch for. Replace its advice with
 * how to admit them. Returns -1. */
int refusal_offer_system(const struct verification *check, struct error *err);

/* What a refusal calls this certificate. */
struct error refusal_describe(const struct verification *check, X509 *certificate);

/* Advice on how to replace it. */
const char *refusal_remedy(const struct verification *check, X509 *certificate);

/* Who can mend the trust folder: the user when a site's chain is checked, and otherwise the site's
 * administrator. */
const char *refusal_keeper(const struct verification *check);

#endif
