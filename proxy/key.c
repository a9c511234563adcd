#include "proxy/key.h"

#include "common/memory.h"

EVP_PKEY *key_create_p256(void)
{
    return xcheck(EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"));
}

EVP_PKEY *key_create_rsa(int bits)
{
    return xcheck(EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)bits));
}

int key_check_strength(const EVP_PKEY *key, struct error *err)
{
    if (key && EVP_PKEY_get_security_bits(key) >= 112)
        return 0;
    return error_set(err, "a key of %d bits is too weak; use RSA of %d bits or more, or P-256",
                     EVP_PKEY_get_bits(key), KEY_MIN_RSA_BITS);
}

const EVP_MD *key_digest(const EVP_PKEY *key)
{
    return EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448") ? NULL : EVP_sha256();
}

size_t key_encode_public(const EVP_PKEY *key, unsigned char **der)
{
    *der = NULL;
    int size = i2d_PUBKEY(key, der);
    xcheck(*der);
    return (size_t)size;
}

size_t key_encode_private(const EVP_PKEY *key, unsigned char **der)
{
    PKCS8_PRIV_KEY_INFO *info = xcheck(EVP_PKEY2PKCS8(key));

    *der = NULL;
    int size = i2d_PKCS8_PRIV_KEY_INFO(info, der);
    xcheck(*der);
    PKCS8_PRIV_KEY_INFO_free(info);
    return (size_t)size;
}

EVP_PKEY *key_decode_public(const unsigned char *der, size_t size)
{
    return d2i_PUBKEY(NULL, &der, (long)size);
}

EVP_PKEY *key_decode_private(const unsigned char *der, size_t size)
{
    return d2i_AutoPrivateKey(NULL, &der, (long)size);
}

void key_put_in_certificate(EVP_PKEY *key, X509 *certificate)
{
    X509_set_pubkey(certificate, key);
}
