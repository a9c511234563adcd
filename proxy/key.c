/* OpenSSL 3.0 searches all its codecs for each key that it encodes or decodes, which takes longer
 * than the cryptography. So the forms that every job meets, P-256 and a proxy's RSA key, are
 * handled here, and all others go the long way. */
#include "proxy/key.h"

#include "common/util/memory.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <string.h>

enum { P256_SCALAR = 32, P256_POINT = 1 + 2 * P256_SCALAR };

/* SEQUENCE { id-ecPublicKey, prime256v1 } */
#define P256_ALGORITHM                                                                             \
    "\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"

/* The fixed bytes of a P-256 key's DER. SubjectPublicKeyInfo is public_head and the point. PKCS#8
 * is private_head, the scalar, private_middle and the point. */
static const char public_head[] = "\x30\x59" P256_ALGORITHM "\x03\x42\x00";
static const char private_head[] =
    "\x30\x81\x87\x02\x01\x00" P256_ALGORITHM "\x04\x6d\x30\x6b\x02\x01\x01\x04\x20";
static const char private_middle[] = "\xa1\x44\x03\x42\x00";

enum {
    PUBLIC_HEAD = sizeof public_head - 1,
    PUBLIC_SIZE = PUBLIC_HEAD + P256_POINT,
    PRIVATE_HEAD = sizeof private_head - 1,
    PRIVATE_MIDDLE = sizeof private_middle - 1,
    PRIVATE_SIZE = PRIVATE_HEAD + P256_SCALAR + PRIVATE_MIDDLE + P256_POINT,
};

EVP_PKEY *key_create_p256(void)
{
    return xcheck(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
}

EVP_PKEY *key_create_rsa(int bits)
{
    return xcheck(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", (size_t)bits));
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
    return EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448") ? nullptr : EVP_sha256();
}

/* Returns false for any other kind of key. */
static bool get_p256_point(const EVP_PKEY *key, unsigned char point[P256_POINT])
{
    char group[64];
    size_t size;

    return EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, group, sizeof group, nullptr)
           && strcmp(group, SN_X9_62_prime256v1) == 0
           && EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_PUB_KEY, point, P256_POINT,
                                              &size)
           && size == P256_POINT;
}

size_t key_encode_public(const EVP_PKEY *key, unsigned char **der)
{
    unsigned char point[P256_POINT];

    if (get_p256_point(key, point)) {
        *der = xcheck(OPENSSL_malloc(PUBLIC_SIZE));
        memcpy(mempcpy(*der, public_head, PUBLIC_HEAD), point, P256_POINT);
        return PUBLIC_SIZE;
    }
    *der = nullptr;
    int size = i2d_PUBKEY(key, der);
    xcheck(*der);
    return (size_t)size;
}

size_t key_encode_private(const EVP_PKEY *key, unsigned char **der)
{
    unsigned char point[P256_POINT];
    BIGNUM *scalar = nullptr;

    if (get_p256_point(key, point)
        && EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_PRIV_KEY, &scalar)) {
        *der = xcheck(OPENSSL_malloc(PRIVATE_SIZE));
        unsigned char *at = mempcpy(*der, private_head, PRIVATE_HEAD);
        BN_bn2binpad(scalar, at, P256_SCALAR);
        memcpy(mempcpy(at + P256_SCALAR, private_middle, PRIVATE_MIDDLE), point, P256_POINT);
        BN_clear_free(scalar);
        return PRIVATE_SIZE;
    }
    PKCS8_PRIV_KEY_INFO *info = xcheck(EVP_PKEY2PKCS8(key));
    *der = nullptr;
    int size = i2d_PKCS8_PRIV_KEY_INFO(info, der);
    xcheck(*der);
    PKCS8_PRIV_KEY_INFO_free(info);
    return (size_t)size;
}

static EVP_PKEY *assemble(const char *type, int selection, OSSL_PARAM *parts)
{
    EVP_PKEY_CTX *context = xcheck(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr));
    EVP_PKEY *key = nullptr;

    if (EVP_PKEY_fromdata_init(context) != 1
        || EVP_PKEY_fromdata(context, &key, selection, parts) != 1) {
        EVP_PKEY_free(key);
        key = nullptr;
    }
    EVP_PKEY_CTX_free(context);
    return key;
}

EVP_PKEY *key_decode_public(const unsigned char *der, size_t size)
{
    if (size != PUBLIC_SIZE || memcmp(der, public_head, PUBLIC_HEAD) != 0)
        return d2i_PUBKEY(nullptr, &der, (long)size);
    OSSL_PARAM parts[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1, 0),
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)(der + PUBLIC_HEAD),
                                          P256_POINT),
        OSSL_PARAM_construct_end(),
    };
    return assemble("EC", EVP_PKEY_PUBLIC_KEY, parts);
}

/* Step into the element at `*at`, which must have this tag. Returns its size, or -1. */
static long enter(const unsigned char **at, const unsigned char *end, int wanted)
{
    long size;
    int tag, class, flags = ASN1_get_object(at, &size, &tag, &class, end - *at);

    return (flags & ~V_ASN1_CONSTRUCTED) == 0 && tag == wanted ? size : -1;
}

/* PKCS#1 with two primes: a version, and these numbers. nullptr for anything else. */
static EVP_PKEY *decode_rsa(const unsigned char *at, const unsigned char *end)
{
    static const char *const names[] = {
        OSSL_PKEY_PARAM_RSA_N,         OSSL_PKEY_PARAM_RSA_E,
        OSSL_PKEY_PARAM_RSA_D,         OSSL_PKEY_PARAM_RSA_FACTOR1,
        OSSL_PKEY_PARAM_RSA_FACTOR2,   OSSL_PKEY_PARAM_RSA_EXPONENT1,
        OSSL_PKEY_PARAM_RSA_EXPONENT2, OSSL_PKEY_PARAM_RSA_COEFFICIENT1};
    BIGNUM *numbers[COUNT_OF(names)];
    EVP_PKEY *key = nullptr;
    size_t count = 0;
    long size;

    if (enter(&at, end, V_ASN1_SEQUENCE) < 0 || enter(&at, end, V_ASN1_INTEGER) != 1 || *at != 0)
        return nullptr;
    at++;
    OSSL_PARAM_BLD *builder = xcheck(OSSL_PARAM_BLD_new());
    for (; count < COUNT_OF(names) && (size = enter(&at, end, V_ASN1_INTEGER)) > 0; count++) {
        /* What is built from a "secure" number is wiped when it is freed. */
        numbers[count] = xcheck(BN_bin2bn(at, (int)size, xcheck(BN_secure_new())));
        OSSL_PARAM_BLD_push_BN(builder, names[count], numbers[count]);
        at += size;
    }
    if (count == COUNT_OF(names)) {
        OSSL_PARAM *parts = OSSL_PARAM_BLD_to_param(builder);
        key = parts ? assemble("RSA", EVP_PKEY_KEYPAIR, parts) : nullptr;
        OSSL_PARAM_free(parts);
    }
    while (count > 0)
        BN_clear_free(numbers[--count]);
    OSSL_PARAM_BLD_free(builder);
    return key;
}

EVP_PKEY *key_decode_private(const unsigned char *der, size_t size)
{
    const unsigned char *at = der, *inner;
    PKCS8_PRIV_KEY_INFO *info = d2i_PKCS8_PRIV_KEY_INFO(nullptr, &at, (long)size);
    const ASN1_OBJECT *algorithm;
    EVP_PKEY *key = nullptr;
    int inner_size;

    if (info && PKCS8_pkey_get0(&algorithm, &inner, &inner_size, nullptr, info)
        && OBJ_obj2nid(algorithm) == NID_rsaEncryption)
        key = decode_rsa(inner, inner + inner_size);
    PKCS8_PRIV_KEY_INFO_free(info);
    return key ? key : d2i_AutoPrivateKey(nullptr, &der, (long)size);
}

void key_put_in_certificate(EVP_PKEY *key, X509 *certificate)
{
    unsigned char point[P256_POINT];

    if (get_p256_point(key, point))
        X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                               OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                               OBJ_nid2obj(NID_X9_62_prime256v1),
                               xcheck(OPENSSL_memdup(point, P256_POINT)), P256_POINT);
    else
        X509_set_pubkey(certificate, key);
}
