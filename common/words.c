#include "common/words.h"

#include "common/memory.h"

#include <string.h>

void words_take(struct words *words, char *word)
{
    /* Room for the terminator too: the capacity is the next power of two above the count. */
    size_t used = words->count + 1;
    if ((used & (used - 1)) == 0)
        words->items = xreallocarray(words->items, 2 * used, sizeof(char *));
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

void words_add(struct words *words, const char *word)
{
    words_take(words, xstrdup(word));
}

void words_add_all(struct words *words, char *const *more)
{
    for (; more && *more; more++)
        words_add(words, *more);
}

void words_split(struct words *words, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        words_take(words, xstrndup(text, length));
        text += length;
    }
}

/* `name` ends at its first '=', if it has one. */
static char **find_variable(const struct words *words, const char *name)
{
    size_t length = strcspn(name, "=");

    for (size_t i = 0; i < words->count; i++)
        if (strncmp(words->items[i], name, length) == 0 && words->items[i][length] == '=')
            return &words->items[i];
    return NULL;
}

static void take_variable(struct words *words, char *entry)
{
    char **old = find_variable(words, entry);

    if (!old) {
        words_take(words, entry);
        return;
    }
    free(*old);
    *old = entry;
}

void words_set(struct words *words, const char *name, const char *value)
{
    take_variable(words, xasprintf("%s=%s", name, value));
}

void words_put(struct words *words, const char *entry)
{
    take_variable(words, xstrdup(entry));
}

const char *words_get(const struct words *words, const char *name)
{
    char **entry = find_variable(words, name);

    return entry ? strchr(*entry, '=') + 1 : NULL;
}

void words_unset(struct words *words, const char *name)
{
    char **entry = find_variable(words, name);

    if (!entry)
        return;
    free(*entry);
    memmove(entry, entry + 1, (size_t)(words->items + words->count - entry) * sizeof(char *));
    words->count--;
}

void words_clear(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}
