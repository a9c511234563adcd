#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *err, const char *format, ...)
{
    int saved_errno = errno;
    struct error fresh;
    va_list args;

    va_start(args, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, args);
    va_end(args);
    *err = fresh;
    errno = saved_errno;
}

int error_prefix(struct error *err, const char *format, ...)
{
    struct error context;
    va_list args;

    va_start(args, format);
    vsnprintf(context.text, sizeof context.text, format, args);
    va_end(args);
    return error_set(err, "%s: %s", context.text, err->text);
}
