#include "gass/landing.h"

#include "common/file.h"
#include "common/hex.h"
#include "common/memory.h"
#include "common/words.h"
#include "gass/archive.h"
#include "gass/likeness.h"
#include "gass/slice.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct claims {
    json_t *senders; /* by path; a folder's claim covers all that it holds */
    double since;
};

struct landing {
    const char *source, *target, *sender;
    struct claims *claims;
    struct words waiting; /* paths below both, each "" or starting with a slash */
    size_t next;
    off_t compared; /* of the next */
    size_t conflicts;
    struct error first_conflict;
};

struct claims *claims_create(double since)
{
    struct claims *claims = xcalloc(1, sizeof *claims);

    *claims = (struct claims){json_object(), since};
    return claims;
}

void claims_destroy(struct claims *claims)
{
    if (claims)
        json_decref(claims->senders);
    free(claims);
}

/* Who has filled the name, or NULL. */
static const char *find_claim(const struct claims *claims, const char *path,
                              const struct stat *status)
{
    if (!claims)
        return NULL;
    for (const char *end = strchr(path, '\0'); end && end > path;
         end = memrchr(path, '/', (size_t)(end - path))) {
        json_t *sender = json_object_getn(claims->senders, path, (size_t)(end - path));
        if (sender)
            return json_string_value(sender);
    }
    double changed = (double)status->st_mtim.tv_sec + (double)status->st_mtim.tv_nsec / 1e9;
    return claims->since > 0 && changed > claims->since ? "another" : NULL;
}

char *landing_safe_name(const char *name)
{
    char *safe = xstrndup(*name ? name : "_", NAME_MAX / 4);

    for (char *at = safe; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == safe || !strchr(".-", *at)))
            *at = '_';
    return safe;
}

static char *find_real_path(const char *path, struct error *err)
{
    char *real = realpath(path, NULL), *parent = path_parent(path), *real_parent = NULL;
    char *name = xstrdup(path);

    for (size_t length = strlen(name); length > 1 && name[length - 1] == '/';)
        name[--length] = '\0';
    if (!real && folder_create(parent, ACCESSPERMS, err) == 0
        && !(real_parent = realpath(parent, NULL)))
        error_format(err, "cannot write in %s: %m", parent);
    if (real_parent)
        real = path_join(real_parent, basename(name));
    free(real_parent);
    free(parent);
    free(name);
    return real;
}

char *landing_prepare(char **target, bool is_folder, struct error *err)
{
    char *real = find_real_path(*target, err), random[17];
    struct stat status;

    if (!real)
        return NULL;
    bool exists = stat(real, &status) == 0;
    if (exists && !(is_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode))) {
        error_format(err, "cannot put a %s at %s, which is %s; name another place%s",
                     is_folder ? "folder" : "file", *target,
                     S_ISDIR(status.st_mode)   ? "a folder"
                     : S_ISREG(status.st_mode) ? "a file"
                                               : "a device or a pipe",
                     S_ISDIR(status.st_mode) ? ", such as a file in it" : "");
        free(real);
        return NULL;
    }
    free(*target);
    *target = real;
    /* A folder that exists may be a mount point, or lie in one that we may not write. */
    char *folder = exists && is_folder ? xstrdup(real) : path_parent(real);
    hex_random(sizeof random / 2, random);
    char *hidden = xasprintf("%s/" ARCHIVE_PRIVATE_PREFIX "%s", folder, random);
    free(folder);
    return hidden;
}

struct landing *landing_create(const char *source, const char *target, struct claims *claims,
                               const char *sender)
{
    struct landing *landing = xcalloc(1, sizeof *landing);

    *landing =
        (struct landing){.source = source, .target = target, .claims = claims, .sender = sender};
    words_add(&landing->waiting, "");
    return landing;
}

static int queue_contents(struct landing *landing, const char *source, const char *below)
{
    struct words names = {0};
    int result = folder_list(source, &names);

    for (size_t i = 0; i < names.count; i++)
        words_take(&landing->waiting, xasprintf("%s/%s", below, names.items[i]));
    words_clear(&names);
    return result;
}

static int keep_both(struct landing *landing, const char *source, const char *target,
                     const char *claimant)
{
    char *aside = xasprintf("%s.from-%s", target, landing->sender);
    struct stat status;

    for (unsigned number = 2; lstat(aside, &status) == 0; number++) {
        free(aside);
        aside = xasprintf("%s.from-%s-%u", target, landing->sender, number);
    }
    int result = rename(source, aside);
    if (landing->conflicts++ == 0)
        error_format(&landing->first_conflict,
                     "%s and %s sent different content for %s, so the second is kept as %s",
                     claimant, landing->sender, target, basename(aside));
    free(aside);
    return result;
}

/* Returns 0 when it has dealt with the entry, 1 if it has not finished, -1 with errno set. */
static int land_entry(struct landing *landing, const char *source, const char *target,
                      const char *below)
{
    struct stat new, old;
    bool occupied = lstat(target, &old) == 0;

    if (lstat(source, &new) < 0)
        return -1;
    if (occupied && S_ISDIR(new.st_mode) && S_ISDIR(old.st_mode))
        return queue_contents(landing, source, below);
    const char *claimant = occupied ? find_claim(landing->claims, target, &old) : NULL;
    if (claimant) {
        enum likeness likeness = likeness_step(source, target, &landing->compared);
        return likeness == LIKENESS_DIFFERENT ? keep_both(landing, source, target, claimant)
                                              : likeness == LIKENESS_SAME_SO_FAR;
    }
    /* Another process, such as a node that shares the disk, may have made the folder just now. */
    if (rename(source, target) < 0)
        return !occupied && errno == ENOTEMPTY ? queue_contents(landing, source, below) : -1;
    if (landing->claims)
        json_object_set_new_nocheck(landing->claims->senders, target, json_string(landing->sender));
    return 0;
}

enum landing_result landing_step(struct landing *landing, struct error *err)
{
    for (double until = slice_begin(); landing->next < landing->waiting.count;) {
        if (!slice_lasts(until))
            return LANDING_MORE;
        const char *below = landing->waiting.items[landing->next];
        char *source = xasprintf("%s%s", landing->source, below);
        char *target = xasprintf("%s%s", landing->target, below);
        int result = land_entry(landing, source, target, below);
        if (result < 0)
            error_format(err, "cannot write %s: %m; move what is there, or name another place",
                         target);
        free(source);
        free(target);
        if (result < 0)
            return LANDING_FAILED;
        if (result == 0) {
            landing->next++;
            landing->compared = 0;
        }
    }
    if (landing->conflicts > 1)
        error_format(err, "%s, and likewise for %zu more", landing->first_conflict.text,
                     landing->conflicts - 1);
    else if (landing->conflicts)
        *err = landing->first_conflict;
    return landing->conflicts ? LANDING_CONFLICT : LANDING_DONE;
}

void landing_destroy(struct landing *landing)
{
    if (landing)
        words_clear(&landing->waiting);
    free(landing);
}
