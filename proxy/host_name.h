/* The host names and addresses that a certificate is for. */
#ifndef PROXY_HOST_NAME_H
#define PROXY_HOST_NAME_H

#include "common/util/error.h"
#include "common/util/strv.h"

#include <openssl/x509v3.h>

bool host_is_address(const char *host);

/* Fails unless `host` is a DNS name, perhaps with a leading "*.", or an IP address. */
int host_name_check(const char *host, struct error *err);

/* Give a certificate that is being built these names and addresses. */
int host_names_add(X509 *certificate, const struct strv *hosts, struct error *err);

/* Append the DNS names and addresses among `names`, which may be nullptr, in printable form. */
void host_names_list(const GENERAL_NAMES *names, struct strv *hosts);

/* Fails, saying whom it is for, unless the certificate is for `host`: by a subjectAltName or, if
 * none of those names a host, by CN=HOST, CN=host/HOST or CN=ftp/HOST. */
int host_name_verify(X509 *certificate, const char *host, struct error *err);

#endif
