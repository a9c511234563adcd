/* Moving a file or folder that has arrived whole from its hidden name to its real one.
 *
 * A folder is merged into one that is there, and a file replaces one from before the job. But a
 * name stays as it is if another sender of the same job has claimed it, or if it has changed since
 * the job began: if the content differs, the new file is kept as NAME.from-SENDER, and that is a
 * conflict. A file that the job did not change gives way to both, without a conflict; and if it is
 * dated, also to one that is no older. */
#ifndef GASS_TRANSFER_COMMIT_H
#define GASS_TRANSFER_COMMIT_H

#include "gass/transfer/snapshot.h"

/* The names that a job's senders have filled so far. The two texts must outlive it. They go into
 * the message about two senders that differ: what they are, such as "sites", and what to do. */
struct claims *claims_create(const char *senders, const char *advice);

/* Keep every file that has changed since this time, on our clock, unless it is one of `ours`. */
void claims_protect(struct claims *claims, double since, struct snapshot *ours);

/* Keep also every file that is not in this snapshot, which was taken at that time. A file can be
 * moved into a place along with its folder, and its own times do not show that. */
void claims_protect_unlisted(struct claims *claims, struct snapshot *listed);

/* Leave a file as it is if it has the content and mode of the one that would replace it. Unless
 * `spared` is NULL, add each such file to that, and spare a link out to such a file too. */
void claims_spare_equal(struct claims *claims, struct snapshot *spared);

/* The archive's `mode` (gass/transfer/archive.h) for what is at this hidden path, which says
 * whether the job changed it. A transfer that starts again uses the same paths, so the last word
 * counts. */
void claims_mark(struct claims *claims, const char *source, unsigned mode);

/* Add all that has committed since the last call, as it is now. */
void claims_take_landed(struct claims *claims, struct snapshot *into);

/* Accepts NULL. */
void claims_destroy(struct claims *claims);

/* A site's or node's own choice of name, made harmless as part of a file's name. To free. */
char *commit_safe_name(const char *name);

/* Make the folders that lead to `*target`, and replace it with its real path. Returns an unused
 * hidden name on the same file system, to free; or NULL with `err` set. One `key` always gives the
 * same name, and what is left there is removed; NULL gives a random one. */
char *commit_prepare(char **target, bool is_folder, const char *key, struct error *err);

enum commit_result {
    COMMIT_FAILED = -1, /* `err` says why */
    COMMIT_MORE,        /* its slice ran out */
    COMMIT_DONE,
    COMMIT_CONFLICT, /* done, and `err` names the first conflict */
};

/* All four must outlive it. `claims` and `sender` may be NULL. What is left at `source` afterwards
 * is the caller's to remove. */
struct commit *commit_create(const char *source, const char *target, struct claims *claims,
                             const char *sender);
enum commit_result commit_step(struct commit *commit, struct error *err);

/* Accepts NULL. */
void commit_destroy(struct commit *commit);

#endif
