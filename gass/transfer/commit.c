#include "gass/transfer/commit.h"

#include "common/io/time_slice.h"
#include "common/util/digest.h"
#include "common/util/file.h"
#include "common/util/hex.h"
#include "common/util/memory.h"
#include "common/util/strv.h"
#include "gass/transfer/archive.h"
#include "gass/transfer/compare.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct claims {
    const char *senders, *advice;
    /* By target, [sender, source, time of commit]. A folder's claim covers all that it holds. */
    json_t *held;
    json_t *unchanged; /* by source, whether it is dated */
    double since;      /* 0 if nothing is protected */
    struct snapshot *ours, *listed, *spared;
    bool spares_equal;
    struct strv committed;
};

enum { CLAIM_SENDER, CLAIM_SOURCE, CLAIM_TIME };

struct commit {
    const char *source, *target, *sender;
    struct claims *claims;
    struct strv waiting; /* paths below `source` and `target`: "" or "/..." */
    size_t next;
    off_t compared; /* bytes of the next path that have been compared */
    double since;   /* claims->since on the file server's clock; 0 until it is needed */
    size_t conflicts;
    struct error first_conflict;
    const char *advice; /* for the first conflict */
};

/* One name that is to be filled, and what is there. */
struct move {
    const char *source, *target;
    struct stat new, old;
    char *behind_link; /* if not nullptr, `old` is this file, to which the target leads */
    bool is_unchanged;
};

/* What the functions that deal with one name return; -1 is a failure, with errno set. */
enum { MOVE_DONE, MOVE_UNFINISHED };

struct claims *claims_create(const char *senders, const char *advice)
{
    struct claims *claims = xcalloc(1, sizeof *claims);

    *claims = (struct claims){
        .senders = senders, .advice = advice, .held = json_object(), .unchanged = json_object()};
    return claims;
}

void claims_protect(struct claims *claims, double since, struct snapshot *ours)
{
    claims->since = since;
    claims->ours = snapshot_hold(ours);
}

void claims_spare_equal(struct claims *claims, struct snapshot *spared)
{
    claims->spares_equal = true;
    claims->spared = snapshot_hold(spared);
}

void claims_protect_unlisted(struct claims *claims, struct snapshot *listed)
{
    claims->listed = snapshot_hold(listed);
}

void claims_mark(struct claims *claims, const char *source, unsigned mode)
{
    if (mode & ARCHIVE_UNCHANGED)
        json_object_set_new_nocheck(claims->unchanged, source, json_boolean(mode & ARCHIVE_DATED));
    else
        json_object_del(claims->unchanged, source);
}

void claims_take_committed(struct claims *claims, struct snapshot *into)
{
    for (size_t i = 0; i < claims->committed.count; i++)
        snapshot_add_tree(into, claims->committed.items[i], 0);
    strv_clear(&claims->committed);
}

void claims_destroy(struct claims *claims)
{
    if (!claims)
        return;
    json_decref(claims->held);
    json_decref(claims->unchanged);
    snapshot_release(claims->ours);
    snapshot_release(claims->listed);
    snapshot_release(claims->spared);
    strv_clear(&claims->committed);
    free(claims);
}

/* The claim that covers the path, or nullptr. `*below` is the part of the path past the claim's. */
static const json_t *find_claim(const struct claims *claims, const char *path, const char **below)
{
    for (const char *end = strchr(path, '\0'); end && end > path;
         end = memrchr(path, '/', (size_t)(end - path))) {
        const json_t *claim = json_object_getn(claims->held, path, (size_t)(end - path));
        *below = end;
        if (claim)
            return claim;
    }
    return nullptr;
}

/* The ctime. Unlike the modification time it cannot be set back, and a rename updates it too. */
static double change_time(const struct stat *status)
{
    return (double)status->st_ctim.tv_sec + (double)status->st_ctim.tv_nsec / 1e9;
}

char *commit_safe_name(const char *name)
{
    char *safe = xstrndup(*name ? name : "_", NAME_MAX / 4);

    for (char *at = safe; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == safe || !strchr(".-", *at)))
            *at = '_';
    return safe;
}

static char *find_real_path(const char *path, struct error *err)
{
    file_refresh(path);
    char *real = realpath(path, nullptr), *parent = path_parent(path), *real_parent = nullptr;
    char *name = xstrdup(path);

    for (size_t length = strlen(name); length > 1 && name[length - 1] == '/';)
        name[--length] = '\0';
    if (!real && folder_create(parent, ACCESSPERMS, err) == 0
        && !(real_parent = realpath(parent, nullptr)))
        error_format(err, "cannot write in %s: %m", parent);
    if (real_parent)
        real = path_join(real_parent, basename(name));
    free(real_parent);
    free(parent);
    free(name);
    return real;
}

static char *choose_hidden_name(const char *folder, const char *key)
{
    uint64_t hash = key ? digest_mix(DIGEST_MIX_START, key, strlen(key)) : 0;
    char digits[2 * sizeof hash + 1];

    if (key)
        hex_encode((const unsigned char *)&hash, sizeof hash, digits);
    else
        hex_random(sizeof hash, digits);
    return xasprintf("%s/" ARCHIVE_PRIVATE_PREFIX "%s", folder, digits);
}

char *commit_prepare(char **target, bool is_folder, const char *key, struct error *err)
{
    char *real = find_real_path(*target, err);
    struct stat status;

    if (!real)
        return nullptr;
    bool exists = stat(real, &status) == 0;
    if (exists && !(is_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode))) {
        error_format(err, "cannot put a %s at %s, which is %s; name another place%s",
                     is_folder ? "folder" : "file", *target,
                     S_ISDIR(status.st_mode)   ? "a folder"
                     : S_ISREG(status.st_mode) ? "a file"
                                               : "a device or a pipe",
                     S_ISDIR(status.st_mode) ? ", such as a file in it" : "");
        free(real);
        return nullptr;
    }
    free(*target);
    *target = real;
    /* A folder that exists may be a mount point, or lie in a folder that we may not write, so the
     * hidden name goes inside it. */
    char *folder = exists && is_folder ? xstrdup(real) : path_parent(real);
    char *hidden = choose_hidden_name(folder, key);
    if (key)
        file_remove_tree(hidden);
    free(folder);
    return hidden;
}

struct commit *commit_create(const char *source, const char *target, struct claims *claims,
                             const char *sender)
{
    struct commit *commit = xcalloc(1, sizeof *commit);

    *commit =
        (struct commit){.source = source, .target = target, .claims = claims, .sender = sender};
    strv_add(&commit->waiting, "");
    return commit;
}

static int queue_contents(struct commit *commit, const char *source, const char *below)
{
    struct strv names = {};
    int result = folder_list(source, &names);

    for (size_t i = 0; i < names.count; i++)
        strv_take(&commit->waiting, xasprintf("%s/%s", below, names.items[i]));
    strv_clear(&names);
    return result;
}

/* How far the file server's clock is ahead of ours, at most; 0 if they may well agree. Touching a
 * file shows the server's time, in whole seconds on some file systems and in ticks on the rest. */
static double measure_skew(const char *path)
{
    static const struct timespec times[] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}};
    static const double TICK_SECONDS = 0.01;
    double before = time_now();
    struct stat status;

    if (utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) < 0
        || file_lstat_fresh(path, &status) < 0)
        return 0;
    double least = change_time(&status) - time_now();
    double most = change_time(&status) + (status.st_ctim.tv_nsec ? TICK_SECONDS : 1) - before;
    return least <= 0 && most >= 0 ? 0 : most;
}

static bool has_changed_meanwhile(struct commit *commit, const struct move *move)
{
    if (!commit->claims->since)
        return false;
    if (commit->claims->listed && !snapshot_has(commit->claims->listed, move->target, &move->old))
        return true;
    if (!commit->since)
        commit->since = commit->claims->since + measure_skew(move->source);
    return change_time(&move->old) > commit->since;
}

static void claim(struct commit *commit, const struct move *move)
{
    struct stat status = {};

    if (json_object_size(commit->claims->unchanged))
        lstat(move->target, &status);
    json_object_set_new_nocheck(commit->claims->held, move->target,
                                json_pack("[sof]", commit->sender,
                                          json_string_nocheck(move->source), change_time(&status)));
}

static int put_in_place(struct commit *commit, const struct move *move)
{
    if (rename(move->source, move->target) < 0)
        return -1;
    if (commit->claims) {
        claim(commit, move);
        strv_add(&commit->claims->committed, move->target);
    }
    return MOVE_DONE;
}

/* Whether the name is free, or holds only a copy that an earlier conflict left: one that nobody has
 * touched since, or that has the same content. */
static bool may_keep_as(const struct claims *claims, const struct move *move, const char *aside)
{
    struct stat status;

    if (file_lstat_fresh(aside, &status) < 0)
        return true;
    return S_ISREG(status.st_mode) && S_ISREG(move->new.st_mode)
           && (snapshot_has(claims->ours, aside, &status)
               || (claims->spares_equal && compare_is_complete(move->source, aside)));
}

/* `cause` and `advice` make the message, if this is the first conflict. */
static int keep_both(struct commit *commit, const struct move *move, const char *cause,
                     const char *advice)
{
    char *aside = xasprintf("%s.from-%s", move->target, commit->sender);

    for (unsigned number = 2; !may_keep_as(commit->claims, move, aside); number++)
        replace_text(&aside, xasprintf("%s.from-%s-%u", move->target, commit->sender, number));
    int result = rename(move->source, aside);
    if (result == 0)
        strv_add(&commit->claims->committed, aside);
    if (commit->conflicts++ == 0) {
        error_format(&commit->first_conflict, "%s is kept as %s", cause, basename(aside));
        commit->advice = advice;
    }
    free(aside);
    return result;
}

static enum comparison compare(struct commit *commit, const struct move *move)
{
    return compare_step(move->source, move->behind_link ? move->behind_link : move->target,
                        &commit->compared);
}

/* Replace a file that is not protected: one from before the job, or one of our own. An unchanged
 * input does not replace an entry of another type, since it may have been read through the user's
 * link or folder there. */
static int replace(struct commit *commit, const struct move *move)
{
    struct error cause;

    if (move->is_unchanged && (move->new.st_mode & S_IFMT) != (move->old.st_mode & S_IFMT))
        return MOVE_DONE;
    if (!commit->claims->since || S_ISDIR(move->new.st_mode) == S_ISDIR(move->old.st_mode))
        return put_in_place(commit, move);
    const char *kind = S_ISLNK(move->old.st_mode) ? "link" : "file";
    error_format(&cause, "%s is a %s, so the %s that %s sent", move->target,
                 S_ISDIR(move->old.st_mode) ? "folder" : kind,
                 S_ISDIR(move->new.st_mode) ? "folder" : "file", commit->sender);
    return keep_both(commit, move, cause.text, "move it where you want it");
}

/* `below` is as find_claim() gave it. */
static int meet_claim(struct commit *commit, const struct move *move, const json_t *held,
                      const char *below)
{
    const struct claims *claims = commit->claims;
    char *source = xasprintf("%s%s", json_string_value(json_array_get(held, CLAIM_SOURCE)), below);
    bool holds_input =
        json_object_get(claims->unchanged, source)
        && change_time(&move->old) <= json_real_value(json_array_get(held, CLAIM_TIME));
    struct error cause;

    free(source);
    if (holds_input != move->is_unchanged)
        return holds_input ? replace(commit, move) : MOVE_DONE;
    enum comparison comparison = compare(commit, move);
    if (comparison != COMPARE_DIFFERENT)
        return comparison == COMPARE_SAME ? MOVE_DONE : MOVE_UNFINISHED;
    const char *holder = json_string_value(json_array_get(held, CLAIM_SENDER));
    if (strcmp(holder, commit->sender) == 0)
        error_format(&cause, "two different files go to %s, so the second", move->target);
    else
        error_format(&cause, "%s %s and %s sent different content for %s, so the second",
                     claims->senders, holder, commit->sender, move->target);
    return keep_both(commit, move, cause.text, claims->advice);
}

/* A very recent file is not spared where times are whole seconds: a later write might not change
 * its time. */
static bool may_spare(const struct claims *claims, const struct move *move)
{
    enum { COARSEST_SECONDS = 2 };

    return claims->spares_equal && move->new.st_mode == move->old.st_mode
           && (move->old.st_mtim.tv_nsec
               || move->old.st_mtim.tv_sec <= time(nullptr) - COARSEST_SECONDS);
}

static bool is_outdated(const struct claims *claims, const struct move *move)
{
    const struct timespec *new = &move->new.st_mtim, *old = &move->old.st_mtim;

    return json_is_true(json_object_get(claims->unchanged, move->source))
           && (new->tv_sec == old->tv_sec ? new->tv_nsec <= old->tv_nsec
                                          : new->tv_sec < old->tv_sec);
}

static int meet_unclaimed(struct commit *commit, const struct move *move)
{
    const struct claims *claims = commit->claims;
    bool is_protected = !snapshot_has(claims->ours, move->target, &move->old)
                        && has_changed_meanwhile(commit, move);
    struct error cause;

    if ((is_protected && move->is_unchanged) || is_outdated(claims, move))
        return MOVE_DONE;
    if (!is_protected && !may_spare(claims, move))
        return replace(commit, move);
    enum comparison comparison = compare(commit, move);
    if (comparison == COMPARE_SAME_SO_FAR)
        return MOVE_UNFINISHED;
    if (comparison == COMPARE_SAME) {
        claim(commit, move);
        if (claims->spared)
            snapshot_add(claims->spared, move->target, &move->old);
        else
            strv_add(&commit->claims->committed, move->target);
        return MOVE_DONE;
    }
    if (!is_protected)
        return replace(commit, move);
    error_format(&cause, "%s has changed since the job began and stays as it is, so what %s sent",
                 move->target, commit->sender);
    return keep_both(commit, move, cause.text, "keep the one that you want");
}

/* A link that leads out of a folder is sent as the file behind it, so compare with that file. */
static void look_behind_link(struct move *move, const char *below)
{
    char text[PATH_MAX] = "";
    unsigned depth = 0;
    struct stat status;

    for (const char *slash = below; (slash = strchr(slash, '/')); slash++)
        depth++;
    if (readlink(move->target, text, sizeof text - 1) < 0 || archive_link_stays_inside(text, depth)
        || file_stat_fresh(move->target, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    move->behind_link = realpath(move->target, nullptr);
    move->old = status;
}

static int commit_entry(struct commit *commit, const char *source, const char *target,
                        const char *below)
{
    struct move move = {.source = source, .target = target};
    const char *past_claim = nullptr;

    if (lstat(source, &move.new) < 0)
        return -1;
    if (file_lstat_fresh(target, &move.old) < 0) {
        int result = put_in_place(commit, &move);
        /* Another process, such as a node that shares the disk, may have made the folder just now.
         */
        return result < 0 && errno == ENOTEMPTY ? queue_contents(commit, source, below) : result;
    }
    if (S_ISDIR(move.new.st_mode) && S_ISDIR(move.old.st_mode))
        return queue_contents(commit, source, below);
    if (!commit->claims)
        return put_in_place(commit, &move);
    move.is_unchanged = json_object_get(commit->claims->unchanged, source);
    if (commit->claims->spared && S_ISREG(move.new.st_mode) && S_ISLNK(move.old.st_mode))
        look_behind_link(&move, below);
    const json_t *held = find_claim(commit->claims, target, &past_claim);
    int result = held ? meet_claim(commit, &move, held, past_claim) : meet_unclaimed(commit, &move);
    free(move.behind_link);
    return result;
}

enum commit_result commit_step(struct commit *commit, struct error *err)
{
    for (double until = time_slice_begin(); commit->next < commit->waiting.count;) {
        if (!time_slice_lasts(until))
            return COMMIT_MORE;
        const char *below = commit->waiting.items[commit->next];
        char *source = xasprintf("%s%s", commit->source, below);
        char *target = xasprintf("%s%s", commit->target, below);
        int result = commit_entry(commit, source, target, below);
        if (result < 0)
            error_format(err, "cannot write %s: %m; move what is there, or name another place",
                         target);
        free(source);
        free(target);
        if (result < 0)
            return COMMIT_FAILED;
        if (result == MOVE_DONE) {
            commit->next++;
            commit->compared = 0;
        }
    }
    if (commit->conflicts > 1)
        error_format(err, "%s, and likewise for %zu more; %s", commit->first_conflict.text,
                     commit->conflicts - 1, commit->advice);
    else if (commit->conflicts)
        error_format(err, "%s; %s", commit->first_conflict.text, commit->advice);
    return commit->conflicts ? COMMIT_CONFLICT : COMMIT_DONE;
}

void commit_destroy(struct commit *commit)
{
    if (commit)
        strv_clear(&commit->waiting);
    free(commit);
}
