/* Text that a site finishes. "$(NAME)" stands for a variable that the site defines, and "$$" for
 * one dollar sign. Any other dollar sign stands for itself. */
#ifndef RSL_TEMPLATE_H
#define RSL_TEMPLATE_H

#include "common/error.h"
#include "common/words.h"

/* The template that gives exactly `text`. To free. */
char *template_quote(const char *text);

/* Fill in `variables`, a list of "NAME=value". Returns the text, to free, or NULL with `err`
 * naming the variable that is not defined. */
char *template_expand(const char *template, const struct words *variables, struct error *err);

#endif
