/* Proxy certificates (RFC 3820): telling their kinds apart, and signing one. */
#ifndef PROXY_PROXY_H
#define PROXY_PROXY_H

#include "proxy/credential.h"

enum proxy_kind {
    PROXY_NONE, /* an ordinary certificate */
    PROXY_FULL,
    PROXY_LIMITED,
    PROXY_INDEPENDENT,
    PROXY_RESTRICTED,
    /* Formats from before the RFC, known only so that they can be refused by name. */
    PROXY_DRAFT,
    PROXY_LEGACY,
};

enum proxy_kind proxy_kind_of(const X509 *certificate);

/* In the words of grid-proxy-info -type. */
const char *proxy_kind_name(enum proxy_kind kind);

/* Fails for a draft or legacy proxy. */
int proxy_check_format(const X509 *certificate, struct error *err);

/* The certificate that names whom `credential` speaks for: the first that is not a proxy, or is
 * an independent or restricted one. nullptr if the chain stops short of that. */
X509 *proxy_identity(const struct credential *credential);

struct proxy_order {
    enum proxy_kind kind; /* from PROXY_FULL to PROXY_RESTRICTED */
    time_t expiry;        /* cut to the signer's */
    long path_length;     /* how many proxies may follow it; -1 for any number */
    const char *language; /* of a restricted proxy: an OID */
    const char *policy;   /* of a restricted proxy, or nullptr */
    size_t policy_size;
};

/* A proxy certificate for `key`. A full proxy of a limited signer comes out limited. Returns
 * nullptr with `err` set on failure, as when the signer's path length allows no more proxies. */
X509 *proxy_sign(const struct credential *signer, EVP_PKEY *key, const struct proxy_order *order,
                 struct error *err);

#endif
