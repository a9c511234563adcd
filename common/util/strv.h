/* A growing list of strings that can be handed to exec as arguments or as an environment. */
#ifndef COMMON_UTIL_STRV_H
#define COMMON_UTIL_STRV_H

#include <stddef.h>

/* All zeros is the empty list. Once anything was added, items[count] is nullptr. */
struct strv {
    char **items;
    size_t count;
};

/* Append a copy of `word`. */
void strv_add(struct strv *words, const char *word);

/* Append `word`, which came from malloc and now belongs to the list. */
void strv_take(struct strv *words, char *word);

/* Append copies of a nullptr-terminated array. Accepts nullptr. */
void strv_add_all(struct strv *words, char *const *more);

/* Append the pieces of `text` that lie between any of the `separators`, leaving out empty ones. */
void strv_split(struct strv *words, const char *text, const char *separators);

/* For lists of "NAME=value". Setting replaces an earlier value; getting returns nullptr if there is
 * none. */
void strv_set(struct strv *words, const char *name, const char *value);
const char *strv_get(const struct strv *words, const char *name);
void strv_unset(struct strv *words, const char *name);

/* Set the variable that a "NAME=value" entry describes. */
void strv_put(struct strv *words, const char *entry);

/* Free everything and leave the empty list. */
void strv_clear(struct strv *words);

#endif
