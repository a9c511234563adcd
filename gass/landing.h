/* Moving a file or folder that has arrived whole from its hidden name to its real one.
 *
 * A folder is merged into one that is there, and a file replaces one from before the job. But a
 * name that another sender of the same job has claimed stays as it is: if the content differs, the
 * later is kept as NAME.from-SENDER, and that is a conflict. */
#ifndef GASS_LANDING_H
#define GASS_LANDING_H

#include "common/error.h"

#include <stdbool.h>

/* The names that a job's senders have filled so far. Unless `since` is 0, a file that was changed
 * after that time counts as one too. */
struct claims *claims_create(double since);

/* Accepts NULL. */
void claims_destroy(struct claims *claims);

/* A site's or node's own choice of name, made harmless as part of a file's name. To free. */
char *landing_safe_name(const char *name);

/* Make the folders that lead to `*target`, and replace it with its real path. Returns an unused
 * hidden name on the same file system, to free; or NULL with `err` set. */
char *landing_prepare(char **target, bool is_folder, struct error *err);

enum landing_result {
    LANDING_FAILED = -1, /* `err` says why */
    LANDING_MORE,        /* its slice ran out */
    LANDING_DONE,
    LANDING_CONFLICT, /* done, and `err` names the first conflict */
};

/* All four must outlive it. `claims` and `sender` may be NULL. What is left at `source` afterwards
 * is the caller's to remove. */
struct landing *landing_create(const char *source, const char *target, struct claims *claims,
                               const char *sender);
enum landing_result landing_step(struct landing *landing, struct error *err);

/* Accepts NULL. */
void landing_destroy(struct landing *landing);

#endif
