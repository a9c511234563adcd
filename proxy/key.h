/* Making keys, and moving them in and out of DER. */
#ifndef PROXY_KEY_H
#define PROXY_KEY_H

#include "common/util/error.h"

#include <openssl/x509.h>

/* TLS loads no weaker RSA key. */
enum { KEY_MIN_RSA_BITS = 2048 };

/* Release keys with EVP_PKEY_free(). These end the process if OpenSSL cannot make one. */
EVP_PKEY *key_create_p256(void);
EVP_PKEY *key_create_rsa(int bits);

/* Fails for a key that is too weak for TLS. */
int key_check_strength(const EVP_PKEY *key, struct error *err);

/* The digest that `key` signs with; nullptr for Ed25519 and Ed448, which have theirs built in. */
const EVP_MD *key_digest(const EVP_PKEY *key);

/* Encode a public key as SubjectPublicKeyInfo, or a private key as PKCS#8. Both return the size of
 * `*der`, which is to release with OPENSSL_clear_free(). */
size_t key_encode_public(const EVP_PKEY *key, unsigned char **der);
size_t key_encode_private(const EVP_PKEY *key, unsigned char **der);

/* The reverse, or nullptr for anything else. A private key may also be in its traditional form. */
EVP_PKEY *key_decode_public(const unsigned char *der, size_t size);
EVP_PKEY *key_decode_private(const unsigned char *der, size_t size);

/* Make `key` the subject's key in a certificate that is being built. X509_get0_pubkey() may not
 * find it there; see certificate_reread(). */
void key_put_in_certificate(EVP_PKEY *key, X509 *certificate);

#endif
