#include "common/util/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

static char path[PATH_MAX];

void terminal_find(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (tcgetpgrp(fd) == getpgrp() && ttyname_r(fd, path, sizeof path) == 0)
            return;
    path[0] = '\0';
}

const char *terminal_path(void)
{
    return path[0] ? path : nullptr;
}

int terminal_hold(void)
{
    int fd = path[0] ? open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : -1;

    if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return fd;
    close(fd);
    return TERMINAL_BUSY;
}

bool terminal_is_asking(void)
{
    int held = terminal_hold();

    if (held >= 0)
        close(held);
    return held == TERMINAL_BUSY;
}
