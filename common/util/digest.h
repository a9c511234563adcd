/* Hashes: SHA-256, as text, and a quick one for data that nobody would forge. */
#ifndef COMMON_UTIL_DIGEST_H
#define COMMON_UTIL_DIGEST_H

#include <openssl/evp.h>
#include <stdint.h>

enum { DIGEST_BYTES = 32 };

struct digest {
    char text[2 * DIGEST_BYTES + 1];
};

/* Feed it with EVP_DigestUpdate(), and free it with EVP_MD_CTX_free(). */
EVP_MD_CTX *digest_start(void);
struct digest digest_finish(EVP_MD_CTX *hasher);

/* FNV-1a: mix more bytes into a hash that began as DIGEST_MIX_START. */
#define DIGEST_MIX_START UINT64_C(0xcbf29ce484222325)
uint64_t digest_mix(uint64_t hash, const void *data, size_t size);

#endif
