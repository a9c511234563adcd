/* Warnings about a proxy's lifetime, and about clock skew that makes a proxy look invalid. */
#ifndef LAUNCHER_SITE_PROXY_ADVICE_H
#define LAUNCHER_SITE_PROXY_ADVICE_H

#include "launcher/run/run.h"
#include "proxy/credential.h"

/* Warn if the proxy will expire within the time that the job asks for. */
void proxy_advice_check_lifetime(struct run *run, const struct credential *proxy);

/* If a site's refusal shows that its clock is far from ours, add by how much to `why`. */
void proxy_advice_add_skew(const json_t *refusal, struct error *why);

#endif
