#include "rsl/template.h"

#include "common/util/memory.h"

#include <stdio.h>
#include <string.h>

char *template_quote(const char *text)
{
    char *template = xcalloc(2 * strlen(text) + 1, 1), *to = template;

    for (; *text; text++) {
        if (*text == '$')
            *to++ = '$';
        *to++ = *text;
    }
    return template;
}

char *template_unquote(const char *template, size_t length)
{
    char *text = xcalloc(length + 1, 1), *to = text;

    for (size_t i = 0; i < length; i++) {
        *to++ = template[i];
        if (template[i] == '$' && template[i + 1] == '$')
            i++;
    }
    return text;
}

const char *template_find_variable(const char *template, size_t *length)
{
    for (const char *at = template; (at = strchr(at, '$')); at += at[1] == '$' ? 2 : 1) {
        if (at[1] == '(') {
            *length = strcspn(at + 2, ")");
            return at[2 + *length] ? at : nullptr;
        }
    }
    return nullptr;
}

bool template_uses(const char *template, const char *name)
{
    size_t length;

    for (const char *at = template; (at = template_find_variable(at, &length)); at += length + 3)
        if (length == strlen(name) && strncmp(at + 2, name, length) == 0)
            return true;
    return false;
}

static void put_plain(FILE *out, const char *template, size_t length)
{
    char *text = template_unquote(template, length);

    fputs(text, out);
    free(text);
}

char *template_expand(const char *template, const struct strv *variables, struct error *err)
{
    char *text = nullptr;
    size_t size, length;
    FILE *out = xcheck(open_memstream(&text, &size));
    const char *value = "", *at;

    while (value && (at = template_find_variable(template, &length))) {
        char *name = xstrndup(at + 2, length);
        put_plain(out, template, (size_t)(at - template));
        value = strchr(name, '=') ? nullptr : strv_get(variables, name);
        if (value)
            fputs(value, out);
        else
            error_format(err, "the variable $(%s) is not defined here", name);
        free(name);
        template = at + length + 3;
    }
    put_plain(out, template, strlen(template));
    fclose(out);
    if (value)
        return text;
    free(text);
    return nullptr;
}
