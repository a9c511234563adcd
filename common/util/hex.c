#include "common/util/hex.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char digits[] = "0123456789abcdef";

void hex_encode(const void *bytes, size_t size, char *text)
{
    for (const unsigned char *at = bytes; size--; at++) {
        *text++ = digits[*at >> 4];
        *text++ = digits[*at & 15];
    }
    *text = '\0';
}

bool hex_is_valid(const char *text, size_t size)
{
    return text && strspn(text, digits) == 2 * size && !text[2 * size];
}

void hex_random(size_t size, char *text)
{
    unsigned char bytes[256];

    if (getentropy(bytes, size) < 0)
        abort();
    hex_encode(bytes, size, text);
    explicit_bzero(bytes, size);
}
