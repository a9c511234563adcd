#include "proxy/pem.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "proxy/key.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

const char *openssl_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    ERR_clear_error();
    return reason ? reason : "OpenSSL gave no reason";
}

BIO *pem_reader(const char *text)
{
    return xcheck(BIO_new_mem_buf(text, -1));
}

/* Stands in for OpenSSL's own callback, which would prompt. */
static int give_passphrase(char *buffer, int size, int, void *passphrase)
{
    if (!passphrase || strlen(passphrase) >= (size_t)size)
        return -1;
    return snprintf(buffer, (size_t)size, "%s", (const char *)passphrase);
}

STACK_OF(X509) * pem_read_certificates(const char *text, struct error *err)
{
    STACK_OF(X509) *certificates = xcheck(sk_X509_new_null());
    BIO *reader = pem_reader(text);
    X509 *certificate;

    while ((certificate = PEM_read_bio_X509(reader, nullptr, give_passphrase, nullptr)))
        sk_X509_push(certificates, certificate);
    BIO_free(reader);
    bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    if (at_end && sk_X509_num(certificates) > 0)
        return certificates;
    if (at_end)
        error_format(err, "it holds no certificate; PEM text with BEGIN CERTIFICATE is expected");
    else
        error_format(err, "a certificate in it is damaged; get a fresh copy");
    pem_free_certificates(certificates);
    return nullptr;
}

STACK_OF(X509) * pem_load_certificates(const char *path, struct error *err)
{
    char *text = file_read_text(path, PEM_MAX_FILE, err);
    STACK_OF(X509) *certificates = text ? pem_read_certificates(text, err) : nullptr;

    if (text && !certificates)
        error_prefix(err, "cannot use %s", path);
    secret_free(text); /* the key may be in the same file */
    return certificates;
}

void pem_free_certificates(STACK_OF(X509) * certificates)
{
    sk_X509_pop_free(certificates, X509_free);
}

bool pem_key_is_encrypted(const char *text)
{
    return strstr(text, "-----BEGIN ENCRYPTED") || strstr(text, "Proc-Type: 4,ENCRYPTED");
}

static EVP_PKEY *read_plain_key(const char *text, const char *label,
                                EVP_PKEY *decode(const unsigned char *, size_t))
{
    BIO *reader = pem_reader(text);
    unsigned char *der;
    long size;
    EVP_PKEY *key = nullptr;

    if (PEM_bytes_read_bio(&der, &size, nullptr, label, reader, give_passphrase, nullptr)) {
        key = decode(der, (size_t)size);
        OPENSSL_clear_free(der, (size_t)size);
    }
    BIO_free(reader);
    ERR_clear_error();
    return key;
}

static EVP_PKEY *read_encrypted_key(const char *text, const char *passphrase)
{
    BIO *reader = pem_reader(text);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(reader, nullptr, give_passphrase, (void *)passphrase);

    BIO_free(reader);
    ERR_clear_error();
    return key;
}

EVP_PKEY *pem_read_key(const char *text, const char *passphrase, struct error *err)
{
    EVP_PKEY *key = nullptr;

    if (!pem_key_is_encrypted(text)) {
        if (!(key = read_plain_key(text, PEM_STRING_EVP_PKEY, key_decode_private)))
            error_format(err, "it holds no sound private key; PEM text is expected");
    } else if (!passphrase) {
        error_format(err, "the key is encrypted; a key without a passphrase is needed here");
    } else if (!(key = read_encrypted_key(text, passphrase))) {
        error_format(err, "the passphrase is wrong; try again");
    }
    return key;
}

EVP_PKEY *pem_read_public_key(const char *text, struct error *err)
{
    EVP_PKEY *key = read_plain_key(text, PEM_STRING_PUBLIC, key_decode_public);

    if (!key)
        error_format(err, "it holds no sound public key; PEM text is expected");
    return key;
}

BIO *pem_writer(void)
{
    return xcheck(BIO_new(BIO_s_mem()));
}

void pem_add_certificate(BIO *writer, const X509 *certificate)
{
    PEM_write_bio_X509(writer, certificate);
}

void pem_add_certificates(BIO *writer, const STACK_OF(X509) * certificates)
{
    for (int i = 0; i < sk_X509_num(certificates); i++)
        pem_add_certificate(writer, sk_X509_value(certificates, i));
}

static void add_block(BIO *writer, const char *label, unsigned char *der, size_t size)
{
    PEM_write_bio(writer, label, "", der, (long)size);
    OPENSSL_clear_free(der, size);
}

void pem_add_public_key(BIO *writer, const EVP_PKEY *key)
{
    unsigned char *der;
    size_t size = key_encode_public(key, &der);

    add_block(writer, PEM_STRING_PUBLIC, der, size);
}

void pem_add_key(BIO *writer, const EVP_PKEY *key, const char *passphrase)
{
    if (passphrase) {
        PEM_write_bio_PKCS8PrivateKey(writer, key, EVP_aes_256_cbc(), passphrase,
                                      (int)strlen(passphrase), nullptr, nullptr);
        return;
    }
    unsigned char *der;
    size_t size = key_encode_private(key, &der);
    add_block(writer, PEM_STRING_PKCS8INF, der, size);
}

char *pem_finish(BIO *writer)
{
    char *data;
    long size = BIO_get_mem_data(writer, &data);
    char *text = size > 0 ? xstrndup(data, (size_t)size) : xstrdup("");

    BIO_free(writer);
    return text;
}

int pem_save(BIO *writer, const char *path, mode_t mode, struct error *err)
{
    char *text = pem_finish(writer);
    int result = file_replace(path, text, strlen(text), mode, err);

    secret_free(text);
    return result;
}
