/* SHA-256, as text. */
#ifndef GASS_DIGEST_H
#define GASS_DIGEST_H

#include <openssl/evp.h>

enum { DIGEST_BYTES = 32 };

struct digest {
    char text[2 * DIGEST_BYTES + 1];
};

/* Feed it with EVP_DigestUpdate(), and free it with EVP_MD_CTX_free(). */
EVP_MD_CTX *digest_start(void);
struct digest digest_finish(EVP_MD_CTX *hasher);

#endif
