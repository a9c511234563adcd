/* Moving a file or folder that has arrived whole from its hidden name to its real one.
 *
 * A folder is merged into an existing one, and a file replaces one from before the job. But an
 * existing file stays if another sender of the same job has claimed its name, or if it has changed
 * since the job began. If the contents then differ, the new file is kept as NAME.from-SENDER, which
 * is a conflict. A new file that the job did not change never conflicts with a changed one; it is
 * dropped. If it is marked ARCHIVE_DATED, it is also dropped if the existing file is no older. */
#ifndef GASS_TRANSFER_COMMIT_H
#define GASS_TRANSFER_COMMIT_H

#include "gass/transfer/snapshot.h"

/* A record of the names that a job's senders have filled so far. The two texts must outlive it, and
 * go into the message about a conflict: `senders` says what they are, such as "sites", and `advice`
 * what to do. */
struct claims *claims_create(const char *senders, const char *advice);

/* Never replace a file that has changed since the time `since`, on our clock, unless it is in
 * `ours`. */
void claims_protect(struct claims *claims, double since, struct snapshot *ours);

/* Also protect every file that is not in `listed`, a snapshot taken at `since`. A file can be moved
 * into place along with its folder, which its own times do not show. */
void claims_protect_unlisted(struct claims *claims, struct snapshot *listed);

/* Leave a file as it is if it has the content and mode of the one that would replace it. Unless
 * `spared` is nullptr, add each such file to `spared`, and also leave a link that leads out of the
 * folder to such a file. */
void claims_spare_equal(struct claims *claims, struct snapshot *spared);

/* Record whether the job changed the entry at the hidden path `source`, from its archive `mode`
 * (gass/transfer/archive.h). A later call for the same path replaces the earlier mark, as when a
 * transfer starts again. */
void claims_mark(struct claims *claims, const char *source, unsigned mode);

/* Add to `into` all that was committed since the last call, or was found to be there already, in
 * its present state. */
void claims_take_committed(struct claims *claims, struct snapshot *into);

/* Accepts nullptr. */
void claims_destroy(struct claims *claims);

/* A site's or node's name, made safe to use as part of a file's name. To free. */
char *commit_safe_name(const char *name);

/* Make the folders that lead to `*target`, and replace `*target` with its real path. Returns an
 * unused hidden name on the same file system, to free; or nullptr with `err` set. The same `key`
 * always gives the same name, and any leftover at that name is removed. A nullptr `key` gives a
 * random name. */
char *commit_prepare(char **target, bool is_folder, const char *key, struct error *err);

enum commit_result {
    COMMIT_FAILED = -1, /* `err` says why */
    COMMIT_MORE,        /* the time slice ended; call commit_step() again */
    COMMIT_DONE,
    COMMIT_CONFLICT, /* done, and `err` names the first conflict */
};

/* All four arguments must outlive the commit. `claims` and `sender` may be nullptr. What is left at
 * `source` afterwards is the caller's to remove. */
struct commit *commit_create(const char *source, const char *target, struct claims *claims,
                             const char *sender);
enum commit_result commit_step(struct commit *commit, struct error *err);

/* Accepts nullptr. */
void commit_destroy(struct commit *commit);

#endif
