/* Digests, keys and names as lower-case hexadecimal text. */
#ifndef COMMON_UTIL_HEX_H
#define COMMON_UTIL_HEX_H

#include <stddef.h>

/* `text` needs room for 2 * size + 1 characters. */
void hex_encode(const void *bytes, size_t size, char *text);

/* Whether `text`, which may be nullptr, is exactly `size` bytes as hex_encode() writes them. */
bool hex_is_valid(const char *text, size_t size);

/* Write `size` random bytes, at most 256, as hex. They are random enough for a key. */
void hex_random(size_t size, char *text);

#endif
