/* Text that a site finishes. "$(NAME)" stands for a variable that the site defines, and "$$" for
 * one dollar sign. Any other dollar sign stands for itself. */
#ifndef RSL_TEMPLATE_H
#define RSL_TEMPLATE_H

#include "common/util/error.h"
#include "common/util/strv.h"

/* The template that gives exactly `text`. To free. */
char *template_quote(const char *text);

/* Fill in `variables`, a list of "NAME=value". Returns the text, to free, or nullptr with `err`
 * naming the variable that is not defined. */
char *template_expand(const char *template, const struct strv *variables, struct error *err);

/* The first variable in `template`, as a pointer to its "$(", with the length of its name in
 * `length`; or nullptr. The search for the next one starts after the ")". */
const char *template_find_variable(const char *template, size_t *length);

/* Whether `template` holds the variable `name`. */
bool template_uses(const char *template, const char *name);

/* Turn "$$" into "$" in the first `length` bytes of `template`, which hold no variable. To free. */
char *template_unquote(const char *template, size_t length);

#endif
