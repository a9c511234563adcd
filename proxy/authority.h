/* A small CA, kept in a folder: cacert.pem, cakey.pem, the trust folder certificates/, and
 * crl.pem, which is the record of what it has revoked. */
#ifndef PROXY_AUTHORITY_H
#define PROXY_AUTHORITY_H

#include "proxy/certificate.h"
#include "proxy/user_credential.h"

struct authority {
    char *folder, *trust;
    struct credential *credential;
    struct strv patterns; /* the subjects that it may sign */
};

/* Make a CA. With no `patterns`, it may sign the subjects of its own organisation. */
int authority_create(const char *folder, const X509_NAME *subject, const struct strv *patterns,
                     time_t expiry, struct error *err);

/* Returns nullptr with `err` set on failure. */
struct authority *authority_open(const char *folder, passphrase_source *ask, struct error *err);

/* Accepts nullptr. */
void authority_close(struct authority *authority);

/* certificate_issue(), refusing a weak key and any subject that sites would refuse. */
X509 *authority_issue(const struct authority *authority, const struct certificate_order *order,
                      struct error *err);

/* A subject for `host` among those that the CA may sign, or nullptr with `err` set. */
X509_NAME *authority_name_host(const struct authority *authority, const char *host,
                               struct error *err);

/* Write a CRL that lasts until `expiry` and lists all that was revoked before, and also `revoked`
 * unless that is nullptr. Concurrent calls take turns. */
int authority_publish_crl(const struct authority *authority, X509 *revoked, time_t expiry,
                          struct error *err);

/* Copy the CA's certificate, signing policy and any CRL into another trust folder. */
int authority_export(const struct authority *authority, const char *trust, struct error *err);

#endif
