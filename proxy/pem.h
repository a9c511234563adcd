/* PEM text in and out. Readers skip blocks of other kinds, and whatever lies between blocks. */
#ifndef PROXY_PEM_H
#define PROXY_PEM_H

#include "common/util/error.h"

#include <openssl/x509.h>

/* The largest file of certificates or keys that is read. */
enum { PEM_MAX_FILE = 1024 * 1024 };

/* Why OpenSSL last failed. Empties its queue of errors, which would confuse a later TLS call. */
const char *openssl_reason(void);

/* A BIO that reads `text`, which must outlive it. */
BIO *pem_reader(const char *text);

/* At least one certificate, to release with pem_free_certificates(), or nullptr with `err` set. */
STACK_OF(X509) * pem_read_certificates(const char *text, struct error *err);

/* The same from a file. Errors include its path. */
STACK_OF(X509) * pem_load_certificates(const char *path, struct error *err);

/* Accepts nullptr. */
void pem_free_certificates(STACK_OF(X509) * certificates);

bool pem_key_is_encrypted(const char *text);

/* The first private key, or nullptr with `err` set. `passphrase` may be nullptr. Never prompts. */
EVP_PKEY *pem_read_key(const char *text, const char *passphrase, struct error *err);

/* The first public key, or nullptr with `err` set. */
EVP_PKEY *pem_read_public_key(const char *text, struct error *err);

/* Text is built in a writer, which pem_finish() releases, returning the text to free. */
BIO *pem_writer(void);
void pem_add_certificate(BIO *writer, const X509 *certificate);
void pem_add_certificates(BIO *writer, const STACK_OF(X509) * certificates);
void pem_add_public_key(BIO *writer, const EVP_PKEY *key);
/* Encrypted unless `passphrase` is nullptr. */
void pem_add_key(BIO *writer, const EVP_PKEY *key, const char *passphrase);
char *pem_finish(BIO *writer);

/* Release the writer and put its text in a file, as file_replace() does. */
int pem_save(BIO *writer, const char *path, mode_t mode, struct error *err);

#endif
