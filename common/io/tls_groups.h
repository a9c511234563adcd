/* The key exchanges that every TLS connection of ours offers and accepts. */
#ifndef COMMON_IO_TLS_GROUPS_H
#define COMMON_IO_TLS_GROUPS_H

#include <openssl/err.h>
#include <openssl/ssl.h>

/* X25519 is the quickest, but OpenSSL in FIPS mode lacks it, and then refuses the whole list.
 * OpenSSL's default list would let any client choose a finite-field group, which costs far more. */
static inline bool tls_groups_set(SSL_CTX *context)
{
    if (SSL_CTX_set1_groups_list(context, "X25519:P-256:P-384"))
        return true;
    ERR_clear_error();
    return SSL_CTX_set1_groups_list(context, "P-256:P-384");
}

#endif
