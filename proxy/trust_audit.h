/* What would make a site refuse its users, or be refused by them, now or soon. */
#ifndef PROXY_TRUST_AUDIT_H
#define PROXY_TRUST_AUDIT_H

#include <openssl/x509.h>
#include <stdbool.h>

/* Expiry counts as near from this many days before it. A CRL that is renewed more often than that
 * is near expiry only in the last quarter of its life. */
enum { TRUST_AUDIT_NOTICE_DAYS = 30 };

/* The strings last for the call. */
struct trust_finding {
    bool is_warning; /* the site still works */
    const char *path;
    int line; /* 0 if it concerns the whole file */
    const char *problem, *fix;
};

typedef void trust_audit_reporter(void *context, const struct trust_finding *finding);

/* Whatever is NULL is not looked at. No CRL is read unless `trust` is given. */
struct trust_audit_files {
    const char *trust, *certificate, *key, *gridmap;
    STACK_OF(X509) * host_chain; /* what `certificate` holds, to verify against `trust` */
};

/* Call `report` for each finding. Returns how many were not warnings. */
int trust_audit(const struct trust_audit_files *files, trust_audit_reporter *report, void *context);

#endif
