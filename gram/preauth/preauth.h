/* The process that reads one new connection. It tells its monitor who is there, and for a user then
 * stays to relay between TLS and the session. See gram/preauth_protocol.h. */
#ifndef GRAM_PREAUTH_PREAUTH_H
#define GRAM_PREAUTH_PREAUTH_H

#include "gram/preauth_protocol.h"

#include <openssl/ssl.h>

[[noreturn]] void preauth_run(const struct preauth_settings *settings, SSL_CTX *tls, int monitor);

#endif
