/* Allocation that ends the process when memory runs out, so callers never see nullptr. */
#ifndef COMMON_UTIL_MEMORY_H
#define COMMON_UTIL_MEMORY_H

#include "common/util/error.h"

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Return what a library's allocator returned, or end the process if that is nullptr. */
[[gnu::returns_nonnull]] void *xcheck(void *allocated);

[[gnu::returns_nonnull]] void *xcalloc(size_t count, size_t size);
[[gnu::returns_nonnull]] void *xreallocarray(void *old, size_t count, size_t size);
[[gnu::returns_nonnull]] char *xstrndup(const char *text, size_t length);
[[gnu::returns_nonnull]] char *xasprintf(const char *format, ...) PRINTF_LIKE(1);

/* nullptr gives nullptr. */
char *xstrdup(const char *text);

/* Wipe and free text that may hold a key or a passphrase. Accepts nullptr. */
void secret_free(char *text);

/* Free the text in `*field`, and put `text`, from malloc or nullptr, in its place. */
void replace_text(char **field, char *text);

/* Grow `array` by one zeroed element, add one to `count` (a size_t), and yield the element's
 * address. The array must start as nullptr and grow only this way. Elements may move. */
#define ARRAY_APPEND(array, count)                                                                 \
    ((array) = array_grow(array, count, sizeof *(array)), &(array)[(count)++])
[[gnu::returns_nonnull]] void *array_grow(void *array, size_t count, size_t size);

#endif
