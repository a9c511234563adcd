#include "transport/rank/files/stand_in.h"

#include "transport/rank/front/shm_marks.h"
#include "transport/rank/heap.h"
#include "transport/rank/rank_process.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

struct known {
    struct known *next;
    char *path, *unresolved;
    file_id export;
    struct stat copy; /* of a file that had the name here, such as a staged one; or zeros */
};

static struct known *known_names;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

char *stand_in_absolute(const char *path)
{
    const char *last = basename(path);
    char *folder, *absolute;

    if (asprintf(&folder, "%.*s.", (int)(last - path), path) < 0)
        heap_exhausted();
    char *real = realpath(folder, nullptr);
    if (!real && path[0] != '/' && (real = realpath(".", nullptr)))
        last = path;
    if ((real ? asprintf(&absolute, "%s/%s", real, last) : asprintf(&absolute, "%s", path)) < 0)
        heap_exhausted();
    free(real);
    free(folder);
    return absolute;
}

char *stand_in_unresolved(const char *path)
{
    char *folder = path[0] == '/' ? nullptr : getcwd(nullptr, 0), *absolute;

    if (asprintf(&absolute, "%s%s%s", folder ? folder : "", folder ? "/" : "", path) < 0)
        heap_exhausted();
    free(folder);
    return absolute;
}

/* A program may have made the file's folder at the home alone. */
static void make_node(const char *path)
{
    char *absolute = stand_in_absolute(path);

    for (char *slash = absolute; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(absolute, ACCESSPERMS) == 0)
            leftovers_mark_stand_in(absolute);
        *slash = '/';
    }
    /* Before version 2.33, glibc has no symbol for this. */
    if (syscall(SYS_mknodat, AT_FDCWD, absolute, S_IFSOCK | DEFFILEMODE, 0) == 0)
        leftovers_mark_stand_in(absolute);
    free(absolute);
}

static struct known *find(const char *absolute)
{
    struct known *known;

    LL_FOREACH (known_names, known)
        if (strcmp(known->path, absolute) == 0)
            break;
    return known;
}

static bool is_at_this_site(file_id export)
{
    const uint32_t *site_of = process_layout()->site_of;

    return site_of[file_id_rank(export)] == site_of[process_page()->rank];
}

void stand_in_make(const char *path, file_id export, bool changes)
{
    struct stat copy = {};

    if (stat(path, &copy) < 0)
        make_node(path);
    /* These ranks must stay free to change a file that the home has only read. */
    else if (!changes && !S_ISSOCK(copy.st_mode) && is_at_this_site(export))
        return;

    char *absolute = stand_in_absolute(path);
    pthread_mutex_lock(&lock);
    struct known *known = find(absolute);
    if (!known) {
        known = heap_zeroed(1, sizeof *known);
        LL_PREPEND(known_names, known);
    }
    free(known->path);
    free(known->unresolved);
    /* It may be one that a lost node left. */
    if (S_ISSOCK(copy.st_mode) && !known->export)
        leftovers_mark_stand_in(absolute);
    *known = (struct known){known->next, absolute, stand_in_unresolved(path), export, copy};
    pthread_mutex_unlock(&lock);
}

void stand_in_remove(const char *path)
{
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);
}

static bool is_another_file(const char *path, const struct known *known)
{
    const struct stat *copy = &known->copy;
    struct stat now;
    char *resolved = stand_in_absolute(known->unresolved);
    const bool link_has_moved = strcmp(resolved, known->path) != 0;

    free(resolved);
    if (link_has_moved)
        return true;
    if (stat(path, &now) < 0 || !S_ISREG(now.st_mode))
        return false;
    if (now.st_ino != copy->st_ino)
        return true;
    return !is_at_this_site(known->export)
           && (now.st_size != copy->st_size
               || memcmp(&now.st_ctim, &copy->st_ctim, sizeof now.st_ctim) != 0);
}

file_id stand_in_export(const char *path)
{
    pthread_mutex_lock(&lock);
    char *absolute = known_names ? stand_in_absolute(path) : nullptr;
    const struct known *known = absolute ? find(absolute) : nullptr;
    const file_id export = known && !is_another_file(path, known) ? known->export : 0;
    pthread_mutex_unlock(&lock);
    free(absolute);
    return export;
}
