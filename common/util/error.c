#include "common/util/error.h"

#include <errno.h>
#include <stdio.h>

void error_format_list(struct error *err, const char *format, va_list arguments)
{
    int saved_errno = errno;
    struct error fresh;

    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    *err = fresh;
    errno = saved_errno;
}

void error_format(struct error *err, const char *format, ...)
{
    error_format_rest(err, format);
}

int error_prefix(struct error *err, const char *format, ...)
{
    struct error context;

    error_format_rest(&context, format);
    return error_set(err, "%s: %s", context.text, err->text);
}
