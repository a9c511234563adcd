/* Distinguished names in GSI's form, /O=Example/CN=Ada Byron. */
#ifndef PROXY_NAME_H
#define PROXY_NAME_H

#include "common/util/error.h"

#include <openssl/x509.h>

/* Returned by value, so that `name_format(name).text` can be an argument. */
struct name_text {
    char text[1024];
};

/* Printable ASCII: other bytes appear as \xHH, and a slash within a value as \/.
 * What does not fit is cut, so use name_check() before deciding anything by it. */
struct name_text name_format(const X509_NAME *name);
struct name_text name_of_subject(const X509 *certificate);
struct name_text name_of_issuer(const X509 *certificate);

/* Fails if name_format() could give the same text for a different name. */
int name_check(const X509_NAME *name, struct error *err);

/* The name that `text` spells, to release with X509_NAME_free(), or nullptr with `err` set. */
X509_NAME *name_parse(const char *text, struct error *err);

#endif
