/* Small things that <string.h> lacks. */
#ifndef COMMON_UTIL_TEXT_H
#define COMMON_UTIL_TEXT_H

#include <string.h>

/* The rest of `text` if it starts with `prefix`; otherwise nullptr. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : nullptr;
}

#endif
