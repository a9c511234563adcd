#include "common/util/log.h"

#include "common/util/file.h"
#include "common/util/units.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_MAX = 2048, PREFIX_MAX = 128, ESCAPE_LENGTH = 4 };

static bool with_times;

void log_with_times(void)
{
    with_times = true;
}

/* The C0 controls, DEL, and the first byte of a C1 control as UTF-8 spells it. */
static bool is_control(const unsigned char *at)
{
    return at[0] < ' ' || at[0] == 0x7f || (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0);
}

static void write_line(const char *text, const char *kept_controls)
{
    char line[PREFIX_MAX + TEXT_MAX * ESCAPE_LENGTH];
    int saved_errno = errno;
    size_t length = 0;

    if (with_times)
        length += (size_t)sprintf(line, "%s ", time_format(time_now()).text);
    length += (size_t)sprintf(line + length, "%.64s: ", program_invocation_short_name);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (is_control(at) && !strchr(kept_controls, *at))
            length += (size_t)sprintf(line + length, "\\x%02x", *at);
        else
            line[length++] = (char)*at;
    }
    line[length++] = '\n';
    file_write_all(STDERR_FILENO, line, length);
    errno = saved_errno;
}

void log_line(const char *format, ...)
{
    char text[TEXT_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    write_line(text, "");
}

void log_error(const struct error *err)
{
    write_line(err->text, "\n\t");
}
