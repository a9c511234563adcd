/* A growing list of strings that can be handed to exec as arguments or as an environment. */
#ifndef COMMON_WORDS_H
#define COMMON_WORDS_H

#include <stddef.h>

/* All zeros is the empty list. Once anything was added, items[count] is NULL. */
struct words {
    char **items;
    size_t count;
};

/* Append a copy of `word`. */
void words_add(struct words *words, const char *word);

/* Append `word`, which came from malloc and now belongs to the list. */
void words_take(struct words *words, char *word);

/* Append copies of a NULL-terminated array. Accepts NULL. */
void words_add_all(struct words *words, char *const *more);

/* Append the pieces of `text` that lie between any of the `separators`, leaving out empty ones. */
void words_split(struct words *words, const char *text, const char *separators);

/* For lists of "NAME=value": set, replacing an earlier value; look up, or NULL; remove. */
void words_set(struct words *words, const char *name, const char *value);
const char *words_get(const struct words *words, const char *name);
void words_unset(struct words *words, const char *name);

/* Set the variable that a "NAME=value" entry describes. */
void words_put(struct words *words, const char *entry);

/* Free everything and leave the empty list. */
void words_clear(struct words *words);

#endif
