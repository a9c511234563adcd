#include "proxy/delegation.h"

#include "common/util/memory.h"
#include "proxy/key.h"
#include "proxy/pem.h"
#include "proxy/proxy.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

enum { MAX_CHAIN_TEXT = 256 * 1024 };

EVP_PKEY *delegation_request(bool rsa, char **request)
{
    EVP_PKEY *key = rsa ? key_create_rsa(KEY_MIN_RSA_BITS) : key_create_p256();
    BIO *writer = pem_writer();

    pem_add_public_key(writer, key);
    *request = pem_finish(writer);
    return key;
}

char *delegation_sign(const struct credential *signer, const char *request, struct error *err)
{
    struct proxy_order order = {
        .kind = PROXY_LIMITED, .expiry = credential_expiry(signer), .path_length = -1};
    EVP_PKEY *key = pem_read_public_key(request, err);
    X509 *proxy = nullptr;

    if (!key || key_check_strength(key, err) < 0)
        error_prefix(err, "cannot use the site's request for a proxy");
    else if (!(proxy = proxy_sign(signer, key, &order, err)))
        error_prefix(err, "cannot delegate");
    EVP_PKEY_free(key);
    if (!proxy)
        return nullptr;
    BIO *writer = pem_writer();
    pem_add_certificate(writer, proxy);
    pem_add_certificate(writer, signer->certificate);
    pem_add_certificates(writer, signer->issuers);
    X509_free(proxy);
    return pem_finish(writer);
}

/* Copy the next certificate without decoding it, which is slow and is for whoever uses it to do.
 * Returns 1, 0 at the end, or -1 if it is damaged or, when `key` is given, is for another key. */
static int copy_certificate(BIO *reader, BIO *writer, const EVP_PKEY *key)
{
    unsigned char *der, *wanted = nullptr;
    long size;

    if (!PEM_bytes_read_bio(&der, &size, nullptr, PEM_STRING_X509, reader, nullptr, ""))
        return !key && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE ? 0 : -1;
    size_t wanted_size = key ? key_encode_public(key, &wanted) : 0;
    bool fits = !key || memmem(der, (size_t)size, wanted, wanted_size);
    PEM_write_bio(writer, PEM_STRING_X509, "", der, size);
    OPENSSL_free(wanted);
    OPENSSL_free(der);
    return fits ? 1 : -1;
}

char *delegation_accept(EVP_PKEY *key, const char *chain, struct error *err)
{
    BIO *reader = pem_reader(chain), *writer = pem_writer();
    int result = strlen(chain) <= MAX_CHAIN_TEXT ? copy_certificate(reader, writer, key) : -1;

    pem_add_key(writer, key, nullptr);
    while (result == 1)
        result = copy_certificate(reader, writer, nullptr);
    ERR_clear_error();
    BIO_free(reader);
    if (result == 0)
        return pem_finish(writer);
    BIO_free(writer);
    error_format(err, "the delegated proxy is damaged or is not for the key that this site made; "
                      "send a PEM certificate for that key, followed by its issuers");
    return nullptr;
}
