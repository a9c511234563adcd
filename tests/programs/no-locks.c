/* To preload: locks fail as on Lustre without "flock", and on NFS without its lock daemon. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int, int)
{
    errno = ENOSYS;
    return -1;
}

int fcntl(int fd, int cmd, ...)
{
    va_list rest;

    va_start(rest, cmd);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (cmd == F_GETLK || cmd == F_SETLK || cmd == F_SETLKW || cmd == F_OFD_GETLK
        || cmd == F_OFD_SETLK || cmd == F_OFD_SETLKW) {
        errno = ENOLCK;
        return -1;
    }
    return (int)syscall(SYS_fcntl, fd, cmd, argument);
}
