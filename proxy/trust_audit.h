/* What would make a site refuse its users, or be refused by them, now or soon. */
#ifndef PROXY_TRUST_AUDIT_H
#define PROXY_TRUST_AUDIT_H

#include "proxy/audit.h"
#include "proxy/key_file.h"

/* Warn this many days before an expiry. For a short-lived CRL, warn only in the last quarter of its
 * life. */
enum { TRUST_AUDIT_NOTICE_DAYS = 30 };

/* Look at the CAs, policies and CRLs in the folder `trust`, and unless it is nullptr at `host`. */
void trust_audit(struct audit *audit, const char *trust, const struct host_files *host);

#endif
