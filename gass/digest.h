/* SHA-256, which names a file's content. */
#ifndef GASS_DIGEST_H
#define GASS_DIGEST_H

#include "common/error.h"

#include <openssl/evp.h>
#include <stdint.h>

enum { DIGEST_BYTES = 32 };

struct digest {
    char text[2 * DIGEST_BYTES + 1];
};

/* Feed it with EVP_DigestUpdate(), and free it with EVP_MD_CTX_free(). */
EVP_MD_CTX *digest_start(void);
struct digest digest_finish(EVP_MD_CTX *hasher);

/* Read the regular file at `path`. Returns 0, or -1 with `err` and errno set. */
int digest_file(const char *path, struct digest *digest, uint64_t *size, struct error *err);

#endif
