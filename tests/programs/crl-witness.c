/* A library to preload. It says on stderr under which user id each CRL is decoded. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <openssl/x509.h>
#include <stdio.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): a macro declares it
X509_CRL *d2i_X509_CRL(X509_CRL **crl, const unsigned char **der, long size)
{
    typeof(&d2i_X509_CRL) next = dlsym(RTLD_NEXT, "d2i_X509_CRL");

    dprintf(STDERR_FILENO, "CRL decoded by user %u\n", (unsigned)geteuid());
    return next(crl, der, size);
}
