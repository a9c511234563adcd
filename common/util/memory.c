#include "common/util/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *xcheck(void *allocated)
{
    if (allocated)
        return allocated;
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    _exit(125);
}

void *xcalloc(size_t count, size_t size)
{
    return xcheck(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return xcheck(reallocarray(old, count ? count : 1, size));
}

char *xstrndup(const char *text, size_t length)
{
    return xcheck(strndup(text, length));
}

char *xstrdup(const char *text)
{
    return text ? xcheck(strdup(text)) : nullptr;
}

char *xasprintf(const char *format, ...)
{
    char *text = nullptr;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return xcheck(length < 0 ? nullptr : text);
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* The capacity is implied: it doubles whenever the count is a power of two. */
    if ((count & (count - 1)) == 0)
        array = xreallocarray(array, count ? 2 * count : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void secret_free(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}

void replace_text(char **field, char *text)
{
    free(*field);
    *field = text;
}
