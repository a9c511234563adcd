#include "proxy/folder_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum { ATTEMPTS = 1000, PAUSE_MICROSECONDS = 10000 };

int folder_lock(const char *folder, struct error *err)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return error_set(err, "cannot open %s: %m", folder);
    /* Anyone who can read the folder can hold its lock, so the wait has an end. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            return fd;
        if (errno != EWOULDBLOCK)
            break;
        usleep(PAUSE_MICROSECONDS);
    }
    error_format(err, "cannot lock %s: %m; if another process holds the lock, end it", folder);
    close(fd);
    return -1;
}
