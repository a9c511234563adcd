/* Mutual TLS 1.3 with GSI's rules. Both ends offer HTTP/2 by ALPN, and never resume a session. */
#ifndef PROXY_GSI_H
#define PROXY_GSI_H

#include "proxy/credential.h"
#include "proxy/gsi_user.h"

#include <openssl/ssl.h>

/* A context that presents `credential` and trusts the CAs in the folder `trust`; if that is
 * nullptr, in $X509_CERT_DIR or the usual folders. See chain_verify_host() for when the system's
 * CAs count. Keeps its own references. Returns nullptr with `err` set on failure. */
SSL_CTX *gsi_client_context(const struct credential *credential, const char *trust,
                            struct error *err);

/* A connection, in the connect state, whose handshake fails unless the site's certificate is
 * trusted and carries `subject`, or if that is nullptr is for `host`. */
SSL *gsi_client_connection(SSL_CTX *context, const char *host, const char *subject);

/* After a failed handshake: why we refused the site's certificate, or nullptr if we did not. */
const char *gsi_client_refusal(const SSL *connection);

/* A context that asks for the user's chain but lets every handshake finish, so that a refusal can
 * be explained. Nothing is authenticated until gsi_verify_user() says so. */
SSL_CTX *gsi_server_context(const struct credential *host, struct error *err);

/* Verify the chain that the client presented against the folder `trust`, as it is now.
 * Returns 0, or -1 with `err` saying why in words for that user; `user->subject` is then the
 * subject that was claimed, or empty. */
int gsi_verify_user(SSL *connection, const char *trust, struct gsi_user *user, struct error *err);

#endif
