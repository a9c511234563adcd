/* Where a file is: at the site, on the submit host or at a URL. */
#ifndef RSL_LOCATION_H
#define RSL_LOCATION_H

#include "rsl/job.h"

/* Whether `text` starts with "scheme://". */
bool location_is_url(const char *text);

/* The path in a file: URL that names no other host; else nullptr. As in ARC, file://./name is
 * relative. */
const char *location_file_url_path(const char *text);

/* What follows `top` in `path`, going by their text but for "." and repeated slashes: "" if they
 * are the same, and nullptr unless `path` lies within `top`. */
const char *location_below(const char *path, const char *top);

/* Returns 0 if one of ARC's options for a file, such as "cache=no", cannot change the result; else
 * -1 with `err` set. */
int location_check_option(const char *option, struct error *err);

/* Read a resolved RSL value into the empty `location`. Returns 0, or -1 with `err` set. */
int location_parse(const char *template, struct location *location, struct error *err);

/* Name a file on the submit host; a relative `path` starts at the current folder. */
int location_on_submit_host(const char *path, struct location *location, struct error *err);

/* Whether `path` is "~" or starts with "~/". A shell does not expand that after "=". */
bool location_starts_at_home(const char *path);

/* The template for a path at a site, with a leading "~" as the site's $(HOME). To free. */
char *location_quote_site_path(const char *path);

/* The resolved RSL value that gives `location`. To free. */
char *location_template(const struct location *location);

/* Returns 0 if a site can finish `template`, or -1 with `err` set if it names the submit host. */
int location_check_site_text(const char *template, struct error *err);

/* Returns 0 if `path` ends in a file's name, as a program's must, else -1 with `err` set. */
int location_check_program(const char *path, struct error *err);

/* Returns 0 if each % in `pattern` starts %s, %j or %%, else -1 with `err` set. */
int location_check_pattern(const char *pattern, struct error *err);

/* If `path` has a wildcard, return its part from the first name that has one, and set `*folder` to
 * what comes before, or ".". Both are to free. Otherwise return nullptr. */
char *location_split_match(const char *path, char **folder);

/* Returns 0 if what `match` matches must lie within its folder, else -1 with `err` set. */
int location_check_match(const char *match, struct error *err);

#endif
