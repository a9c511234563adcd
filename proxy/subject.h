/* Distinguished names as text, /O=Example/CN=Name. Unlike proxy/name.h this needs no OpenSSL. */
#ifndef PROXY_SUBJECT_H
#define PROXY_SUBJECT_H

#include <stdbool.h>
#include <stddef.h>

/* The length of TYPE if `text` begins "TYPE=", else 0. */
size_t subject_type_length(const char *text);

/* The usual spelling of the `length` bytes at `type`, or NULL if they are no alias. */
const char *subject_usual_type(const char *type, size_t length);

/* One spelling, to free, for all that GSI takes as the same name: letter case, Email and E for
 * emailAddress, USERID for UID, raw or escaped non-ASCII bytes, and host/NAME for host\/NAME. */
char *subject_normalize(const char *text);

bool subject_equal(const char *one, const char *other);

#endif
