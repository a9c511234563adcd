/* A library to preload. Every lock fails, as on Lustre without its "flock" option. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int fd, int operation)
{
    errno = ENOSYS;
    return -1;
}

int fcntl(int fd, int command, long argument)
{
    if (command != F_SETLK && command != F_OFD_SETLK)
        return (int)syscall(SYS_fcntl, fd, command, argument);
    errno = ENOSYS;
    return -1;
}

[[gnu::alias("fcntl")]] int fcntl64(int fd, int command, long argument);
