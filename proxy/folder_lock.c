#include "proxy/folder_lock.h"

#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/memory.h"
#include "common/util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 10 };

struct folder_lock {
    char *path;
    sigset_t mask_before;
};

/* Returns 0, or an errno value. */
static int try_lock(struct folder_lock *lock)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &lock->mask_before);
    int fd = open(lock->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0) {
        close(fd);
        return 0;
    }
    int cause = errno;
    sigprocmask(SIG_SETMASK, &lock->mask_before, nullptr);
    return cause;
}

struct folder_lock *folder_lock(const char *folder, struct error *err)
{
    struct folder_lock *lock = xcalloc(1, sizeof *lock);
    const double give_up_at = time_monotonic() + PATIENCE_SECONDS;
    struct backoff backoff = BACKOFF_POLL(0.005, 0.05);
    int cause;

    lock->path = path_join(folder, ".gridadmin.lock");
    while ((cause = try_lock(lock)) == EEXIST && time_monotonic() < give_up_at)
        backoff_sleep(&backoff);
    if (!cause)
        return lock;
    errno = cause;
    if (cause == EEXIST)
        error_format(err, "%s is locked; if no other gridadmin is at work, remove %s", folder,
                     lock->path);
    else
        error_format(err, "cannot write in %s: %m; run this under its owner's account", folder);
    free(lock->path);
    free(lock);
    return nullptr;
}

void folder_unlock(struct folder_lock *lock)
{
    if (!lock)
        return;
    unlink(lock->path);
    sigprocmask(SIG_SETMASK, &lock->mask_before, nullptr);
    free(lock->path);
    free(lock);
}
