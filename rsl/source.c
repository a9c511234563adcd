#include "rsl/source.h"

#include <stdlib.h>
#include <string.h>

/* How many bytes of a long line are shown on each side of the place. */
enum { CONTEXT = 70 };

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static const char *start_of_line(const char *text, const char *at)
{
    const char *newline = memrchr(text, '\n', (size_t)(at - text));

    return newline ? newline + 1 : text;
}

static const char *place_in_original(const struct source *source, const char *at)
{
    const char *marker = start_of_line(source->text, at), *place = source->original;

    while (marker > source->text && strncmp(marker, "(* ", 3) != 0)
        marker = start_of_line(source->text, marker - 1);
    long line = strncmp(marker, "(* ", 3) == 0 ? strtol(marker + 3, nullptr, 10) : 1;
    for (const char *newline; line > 1 && (newline = strchr(place, '\n')); line--)
        place = newline + 1;
    return place + strspn(place, " \t");
}

static void append_excerpt(const char *line, const char *at, struct error *err)
{
    const char *from = at - line > CONTEXT ? at - CONTEXT : line, *end = strchrnul(at, '\n');
    const char *to = end - at > CONTEXT ? at + CONTEXT : end;
    char indent[CONTEXT + 1] = "";
    size_t width = 0;

    while (from < at && continues_character(*from))
        from++;
    while (to > at && continues_character(*to))
        to--;
    for (const char *byte = from; byte < at; byte++)
        if (!continues_character(*byte))
            indent[width++] = *byte == '\t' ? '\t' : ' ';
    error_format(err, "%s\n    %s%.*s%s\n    %s%s^", err->text, from > line ? "..." : "",
                 (int)(to - from), from, to < end ? "..." : "", from > line ? "   " : "", indent);
}

int source_locate(const struct source *source, const char *at, struct error *err)
{
    const char *text = source->original ? source->original : source->text;
    size_t line_number = 1, column = 1;

    if (source->original)
        at = place_in_original(source, at);
    const char *line = start_of_line(text, at);
    for (const char *byte = text; byte < line; byte++)
        if (*byte == '\n')
            line_number++;
    for (const char *byte = line; byte < at; byte++)
        if (!continues_character(*byte))
            column++;
    error_format(err, "%.200s:%zu:%zu: %.500s", source->name, line_number, column, err->text);
    append_excerpt(line, at, err);
    return -1;
}
