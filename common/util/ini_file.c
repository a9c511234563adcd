#include "common/util/ini_file.h"

#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"

#include <ctype.h>
#include <ini.h>
#include <string.h>

struct ini_parser {
    const char *rest;
    int line;
    bool failed;
    ini_file_handler *handler;
    void *context;
    struct error *err;
};

/* inih would cut a long name, and ignore whatever follows the bracket. */
static int check_heading(const char *line, struct error *err)
{
    const char *end = strchr(line, ']');

    if (!end)
        return error_set(err, "this heading is not closed; end it with ]");
    if (end - line - 1 > INI_FILE_MAX_SECTION)
        return error_set(err, "this section's name is longer than %d bytes; shorten it",
                         INI_FILE_MAX_SECTION);
    end += 1 + strspn(end + 1, " \t\r");
    if (*end && *end != ';' && *end != '#')
        return error_set(err, "text follows this heading; give it a line of its own");
    return 0;
}

/* Hands inih one line without its indentation, which it would take for a continued value. */
static char *next_line(char *buffer, int size, void *stream)
{
    struct ini_parser *parser = stream;

    if (parser->failed || !*parser->rest)
        return nullptr;
    const char *start = parser->rest + strspn(parser->rest, " \t\v\f\r");
    size_t length = strcspn(start, "\n");
    parser->rest = start + length + (start[length] == '\n');
    parser->line++;
    if (length >= (size_t)size) {
        error_format(parser->err, "this line is longer than %s; shorten it",
                     size_format(INI_FILE_MAX_LINE).text);
        parser->failed = true;
        return nullptr;
    }
    memcpy(buffer, start, length);
    buffer[length] = '\0';
    parser->failed = buffer[0] == '[' && check_heading(buffer, parser->err) < 0;
    return parser->failed ? nullptr : buffer;
}

static int on_setting(void *user, const char *section, const char *key, const char *value)
{
    struct ini_parser *parser = user;

    section += strspn(section, " \t");
    size_t length = strlen(section);
    while (length > 0 && strchr(" \t", section[length - 1]))
        length--;
    char *trimmed = xstrndup(section, length);
    parser->failed = parser->handler(parser->context, trimmed, key, value, parser->err) < 0;
    free(trimmed);
    return !parser->failed;
}

int ini_file_parse(const char *path, const char *text, ini_file_handler *handler, void *context,
                   struct error *err)
{
    struct ini_parser parser = {.rest = text, .handler = handler, .context = context, .err = err};

    ini_max_line = INI_FILE_MAX_LINE + 1;
    ini_stop_on_first_error = true;
    int bad_line = ini_parse_stream(next_line, &parser, on_setting, &parser);
    if (!parser.failed && bad_line == 0)
        return 0;
    if (!parser.failed)
        error_format(err, "cannot understand this line; write `key = value` or `[section]`");
    return error_prefix(err, "%s:%d", path, parser.line);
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
