#include "common/util/ini_file.h"

#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char blanks[] = " \t\v\f\r";

struct ini_parser {
    char section[INI_FILE_MAX_SECTION + 1];
    ini_file_handler *handler;
    void *context;
};

/* In place. */
static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && strchr(blanks, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, blanks);
}

static int read_heading(struct ini_parser *parser, char *line, struct error *err)
{
    char *end = strchr(line, ']');

    if (!end)
        return error_set(err, "this heading is not closed; end it with ]");
    if (end - line - 1 > INI_FILE_MAX_SECTION)
        return error_set(err, "this section's name is longer than %d bytes; shorten it",
                         INI_FILE_MAX_SECTION);
    *end++ = '\0';
    end += strspn(end, blanks);
    if (*end && *end != ';' && *end != '#')
        return error_set(err, "text follows this heading; give it a line of its own");
    snprintf(parser->section, sizeof parser->section, "%s", trim(line + 1));
    return 0;
}

static int read_line(struct ini_parser *parser, char *line, struct error *err)
{
    line = trim(line);
    if (strlen(line) > INI_FILE_MAX_LINE)
        return error_set(err, "this line is longer than %s; shorten it",
                         size_format(INI_FILE_MAX_LINE).text);
    if (!*line || *line == ';' || *line == '#')
        return 0;
    if (*line == '[')
        return read_heading(parser, line, err);
    for (char *at = line; (at = strchr(at + 1, ';'));) {
        if (strchr(blanks, at[-1])) {
            *at = '\0';
            break;
        }
    }
    char *value = strpbrk(line, "=:");
    if (!value)
        return error_set(err, "cannot understand this line; write `key = value` or `[section]`");
    *value++ = '\0';
    return parser->handler(parser->context, parser->section, trim(line), trim(value), err);
}

int ini_file_parse(const char *path, const char *text, ini_file_handler *handler, void *context,
                   struct error *err)
{
    struct ini_parser parser = {.handler = handler, .context = context};
    char *copy = xstrdup(text), *rest = copy;
    int result = 0;

    for (int number = 1; result == 0 && rest; number++)
        if (read_line(&parser, strsep(&rest, "\n"), err) < 0)
            result = error_prefix(err, "%s:%d", path, number);
    free(copy);
    return result;
}

char *ini_file_bare_value(const char *value)
{
    static const char no_break_space[] = "\xc2\xa0"; /* from a web page; it would start a path */

    while (text_after(value, no_break_space))
        value += strlen(no_break_space) + strspn(value + strlen(no_break_space), " \t");
    const char *closing = *value && strchr("\"'", *value) ? strchr(value + 1, *value) : nullptr;
    size_t length = closing ? (size_t)(closing - value) : 0;

    while (value[length] && !(value[length] == '#' && length && isblank(value[length - 1])))
        length++;
    while (length && isblank(value[length - 1]))
        length--;
    return closing && closing + 1 == value + length ? xstrndup(value + 1, length - 2)
                                                    : xstrndup(value, length);
}
