/* Making certificates, and reading their dates. */
#ifndef PROXY_CERTIFICATE_H
#define PROXY_CERTIFICATE_H

#include "common/util/strv.h"
#include "proxy/credential.h"

enum { SECONDS_PER_HOUR = 3600, SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR };

/* Whatever we sign is dated this many seconds back, for peers whose clocks are behind. */
enum { CERTIFICATE_BACKDATE = 300 };

enum certificate_role { CERTIFICATE_CA, CERTIFICATE_USER, CERTIFICATE_HOST };

struct certificate_order {
    enum certificate_role role;
    const X509_NAME *subject;
    EVP_PKEY *key;
    time_t expiry;            /* cut to the issuer's */
    const struct strv *hosts; /* a host's names and addresses */
};

/* A certificate signed by `issuer`, or by the order's own key if that is nullptr. Returns nullptr
 * with `err` set on failure. */
X509 *certificate_issue(const struct certificate_order *order, const struct credential *issuer,
                        struct error *err);

/* The first step of certificate_issue(), for other kinds of certificate. Sets a random serial
 * number, the key, the dates and the issuer, if any. */
X509 *certificate_begin(EVP_PKEY *key, time_t expiry, const struct credential *issuer);

/* The last step. On failure, frees the certificate and returns nullptr with `err` set. */
X509 *certificate_sign(X509 *certificate, EVP_PKEY *signing_key, struct error *err);

/* Encode `certificate` and decode it again, which is slow. TLS and verification need that of a new
 * certificate; writing it out and signing others do not. Takes `certificate`, and returns the
 * copy. */
X509 *certificate_reread(X509 *certificate);

/* Seconds since the epoch; 0 for a date that cannot be read. */
time_t certificate_time(const ASN1_TIME *time);
time_t certificate_start(const X509 *certificate);
time_t certificate_expiry(const X509 *certificate);

#endif
