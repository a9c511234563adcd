/* HASH.signing_policy: the subjects that a CA may sign. */
#ifndef PROXY_SIGNING_POLICY_H
#define PROXY_SIGNING_POLICY_H

#include "common/util/error.h"
#include "common/util/strv.h"

/* Append to `patterns` what `text`, as from file_read_text(), lets the CA named `ca` sign. Fails
 * if that is nothing or the text is malformed; `*line` is then the line at fault, or 0. */
int signing_policy_parse(const char *text, const char *ca, struct strv *patterns, int *line,
                         struct error *err);

/* In a pattern, * stands for any text and ? for one character. */
bool signing_policy_allows(const struct strv *patterns, const char *subject);

/* The text, to free, of a policy. No pattern may hold a double quote. */
char *signing_policy_format(const char *ca, const struct strv *patterns);

#endif
