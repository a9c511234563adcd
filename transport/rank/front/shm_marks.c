/* MPICH and UCX remove their files in /dev/shm only if they end in good order. So this file wraps
 * the calls that make them, and marks those files. The program's own files there are not marked,
 * since they may be meant to last. */
#include "transport/rank/front/shm_marks.h"

#include "transport/rank/rank_process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static bool name_marker(const char *path, char marker[static NAME_MAX])
{
    const char *prefix = getenv(RANK_LEFTOVERS_VARIABLE);

    return prefix && snprintf(marker, NAME_MAX, "%s-%s", prefix, basename(path)) < NAME_MAX;
}

void leftovers_mark(const char *path)
{
    char marker[NAME_MAX];
    int saved = errno;

    if (name_marker(path, marker) && symlink(path, marker) < 0)
        errno = saved;
}

void leftovers_unmark(const char *path)
{
    char marker[NAME_MAX];
    int saved = errno;

    if (name_marker(path, marker) && unlink(marker) < 0)
        errno = saved;
}

void leftovers_mark_stand_in(const char *path)
{
    char name[NAME_MAX], marker[NAME_MAX];
    struct timespec now;
    int saved = errno;

    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(name, sizeof name, RANK_STAND_IN_MARK "%012lld%09ld-%d", (long long)now.tv_sec,
             now.tv_nsec, getpid());
    if (name_marker(name, marker) && symlink(path, marker) < 0)
        errno = saved;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* If the shared memory called `name` is MPI's, give its file. */
static bool find_file_of_mpi(const char *name, char path[static NAME_MAX])
{
    return (starts_with(name, "/mpich_shm_") || starts_with(name, "/mpich_vci_")
            || starts_with(name, "/ucx_shm_posix_"))
           && snprintf(path, NAME_MAX, "/dev/shm%s", name) < NAME_MAX;
}

/* Before version 2.34, glibc has these in librt. */
static void *find_hidden(void *_Atomic *kept, const char *symbol)
{
    if (!*kept)
        *kept = process_find(symbol, "librt.so.1");
    if (!*kept)
        process_fail("the C library here has no %s; link the program with -lrt", symbol);
    return *kept;
}

PROCESS_EXPORT int shm_open(const char *name, int oflag, mode_t mode)
{
    static void *_Atomic hidden;
    char path[NAME_MAX];

    if (oflag & O_CREAT && find_file_of_mpi(name, path))
        leftovers_mark(path);
    return ((typeof(&shm_open))find_hidden(&hidden, "shm_open"))(name, oflag, mode);
}

PROCESS_EXPORT int shm_unlink(const char *name)
{
    static void *_Atomic hidden;
    char path[NAME_MAX];
    int result = ((typeof(&shm_unlink))find_hidden(&hidden, "shm_unlink"))(name);

    if (find_file_of_mpi(name, path))
        leftovers_unmark(path);
    return result;
}

/* MPICH tells the other ranks whichever name it gets, so this file can itself have the prefix that
 * the helper removes. */
PROCESS_EXPORT int mkstemp(char *template)
{
    const size_t length = strlen(RANK_MPICH_TEMPORARY);
    const char *prefix =
        starts_with(template, RANK_MPICH_TEMPORARY) ? getenv(RANK_LEFTOVERS_VARIABLE) : nullptr;

    if (prefix && strlen(prefix) == length)
        memcpy(template, prefix, length);
    return mkostemp(template, 0);
}
