#include "common/util/strv.h"

#include "common/util/memory.h"

#include <string.h>

void strv_take(struct strv *words, char *word)
{
    /* Room for the terminator too: the capacity is the next power of two above the count. */
    size_t used = words->count + 1;
    if ((used & (used - 1)) == 0)
        words->items = xreallocarray(words->items, 2 * used, sizeof(char *));
    words->items[words->count++] = word;
    words->items[words->count] = nullptr;
}

void strv_add(struct strv *words, const char *word)
{
    strv_take(words, xstrdup(word));
}

void strv_add_all(struct strv *words, char *const *more)
{
    for (; more && *more; more++)
        strv_add(words, *more);
}

void strv_split(struct strv *words, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        strv_take(words, xstrndup(text, length));
        text += length;
    }
}

/* `name` ends at its first '=', if it has one. */
static char **find_variable(const struct strv *words, const char *name)
{
    size_t length = strcspn(name, "=");

    for (size_t i = 0; i < words->count; i++)
        if (strncmp(words->items[i], name, length) == 0 && words->items[i][length] == '=')
            return &words->items[i];
    return nullptr;
}

static void take_variable(struct strv *words, char *entry)
{
    char **old = find_variable(words, entry);

    if (!old) {
        strv_take(words, entry);
        return;
    }
    free(*old);
    *old = entry;
}

void strv_set(struct strv *words, const char *name, const char *value)
{
    take_variable(words, xasprintf("%s=%s", name, value));
}

void strv_put(struct strv *words, const char *entry)
{
    take_variable(words, xstrdup(entry));
}

const char *strv_get(const struct strv *words, const char *name)
{
    char **entry = find_variable(words, name);

    return entry ? strchr(*entry, '=') + 1 : nullptr;
}

void strv_unset(struct strv *words, const char *name)
{
    char **entry = find_variable(words, name);

    if (!entry)
        return;
    free(*entry);
    memmove(entry, entry + 1, (size_t)(words->items + words->count - entry) * sizeof(char *));
    words->count--;
}

void strv_clear(struct strv *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct strv){};
}
