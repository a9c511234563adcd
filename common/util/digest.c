#include "common/util/digest.h"

#include "common/util/hex.h"
#include "common/util/memory.h"

EVP_MD_CTX *digest_start(void)
{
    EVP_MD_CTX *hasher = xcheck(EVP_MD_CTX_new());

    EVP_DigestInit_ex(hasher, EVP_sha256(), nullptr);
    return hasher;
}

struct digest digest_finish(EVP_MD_CTX *hasher)
{
    unsigned char bytes[DIGEST_BYTES] = {};
    struct digest digest;

    EVP_DigestFinal_ex(hasher, bytes, nullptr);
    hex_encode(bytes, sizeof bytes, digest.text);
    return digest;
}

uint64_t digest_mix(uint64_t hash, const void *data, size_t size)
{
    static const uint64_t prime = 0x100000001b3;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * prime;
    return hash;
}
