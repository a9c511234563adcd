/* The grid-mapfile: which account a subject's jobs run under. */
#ifndef PROXY_GRIDMAP_H
#define PROXY_GRIDMAP_H

#include "common/util/error.h"

#define GRIDMAP_DEFAULT_PATH "/etc/grid-security/grid-mapfile"

/* Read the file at `path` as it is now, and look `subject` up. Returns 1 with its default account
 * in `*account`, to free; 0 if it is not listed; -1 with `err` set if the file cannot be read. */
int gridmap_lookup(const char *path, const char *subject, char **account, struct error *err);

/* A line that is neither blank nor a comment. One that cannot be parsed has only a `problem`. */
struct gridmap_entry {
    int line;
    const char *subject;
    const char *account; /* the first that it lists */
    const char *problem;
};

/* Call `visit` for each entry, which lasts for the call. Fails if the file cannot be read. */
typedef void gridmap_visitor(void *context, const struct gridmap_entry *entry);
int gridmap_visit(const char *path, gridmap_visitor *visit, void *context, struct error *err);

/* Make `account` the one entry for `subject`, or with nullptr remove the subject. Other lines and
 * the file's owner and mode stay, and concurrent edits take turns. Returns how many entries the
 * subject had before, or -1 with `err` set. */
int gridmap_edit(const char *path, const char *subject, const char *account, struct error *err);

/* The line, to free, that maps `subject` to `account`. */
char *gridmap_format(const char *subject, const char *account);

#endif
