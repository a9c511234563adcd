/* Distinguished names as text, /O=Example/CN=Name. Unlike proxy/name.h this needs no OpenSSL. */
#ifndef PROXY_SUBJECT_H
#define PROXY_SUBJECT_H

#include <stddef.h>

/* The length of TYPE if `text` begins "TYPE=", else 0. */
size_t subject_type_length(const char *text);

/* The usual spelling of the `length` bytes at `type`, or nullptr if they are no alias. */
const char *subject_usual_type(const char *type, size_t length);

/* A canonical form of the name, to free. It is the same for all spellings that GSI takes as equal:
 * any letter case, Email or E for emailAddress, USERID for UID, raw or escaped non-ASCII bytes, and
 * host/NAME for host\/NAME. */
char *subject_normalize(const char *text);

bool subject_equal(const char *one, const char *other);

#endif
