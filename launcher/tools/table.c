#include "launcher/tools/table.h"

#include "common/util/json.h"
#include "common/util/memory.h"

#include <string.h>
#include <sys/param.h>

static char *format_cell(const json_t *value)
{
    if (json_is_integer(value))
        return xasprintf("%lld", (long long)json_integer_value(value));
    char *text = xstrdup(json_string_length(value) ? json_string_value(value) : "-");
    /* Replace control characters. 0xc2 and a byte below 0xa0 are a C1 control in UTF-8. */
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
    return text;
}

void table_print(const struct column *columns, const json_t *rows)
{
    struct strv cells = {};
    size_t count = 0;

    for (; columns[count].title; count++)
        strv_add(&cells, columns[count].title);
    for (size_t row = 0; row < json_array_size(rows); row++)
        for (size_t i = 0; i < count; i++)
            strv_take(&cells,
                      format_cell(json_object_get(json_array_get(rows, row), columns[i].key)));
    size_t *widths = xcalloc(count, sizeof *widths);
    for (size_t i = 0; count && i < cells.count; i++)
        widths[i % count] = MAX(widths[i % count], strlen(cells.items[i]));
    for (size_t i = 0; count && i < cells.count; i++) {
        if (i % count == count - 1)
            puts(cells.items[i]);
        else
            printf("%-*s  ", (int)widths[i % count], cells.items[i]);
    }
    free(widths);
    strv_clear(&cells);
}
