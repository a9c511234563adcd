#include "common/io/local_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static int open_socket(const char *folder, const char *name, int type, bool listening)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder_fd < 0)
        return -1;
    /* A socket's path is limited to 107 bytes, which a spool folder may well exceed. */
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder_fd, name);
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    bool ready =
        fd >= 0
        && (listening ? bind(fd, generic, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                      : connect(fd, generic, sizeof address) == 0);
    int saved_errno = errno;
    close(folder_fd);
    if (!ready && fd >= 0)
        close(fd);
    errno = saved_errno;
    return ready ? fd : -1;
}

int local_socket_listen(const char *folder, const char *name, int type)
{
    return open_socket(folder, name, type, true);
}

int local_socket_connect(const char *folder, const char *name, int type)
{
    return open_socket(folder, name, type, false);
}

bool local_socket_is_bound(const char *folder, const char *name)
{
    int fd = open_socket(folder, name, SOCK_DGRAM, false);

    /* A live socket refuses a datagram connection with EPROTOTYPE. Any unexpected error counts as
     * live too, since callers delete what is dead. */
    return fd >= 0 ? close(fd) == 0 : errno != ECONNREFUSED && errno != ENOENT;
}

int local_socket_send(int socket, const void *data, size_t size, int passed)
{
    struct iovec body = {(void *)data, size};
    union one_descriptor control = {.space = {}};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

    if (passed >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof passed);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &passed, sizeof passed);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size ? 0 : -1;
}

ssize_t local_socket_receive(int socket, void *data, size_t room, int *passed)
{
    struct iovec body = {data, room};
    union one_descriptor control = {.space = {}};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

    if (passed) {
        *passed = -1;
        message.msg_control = &control;
        message.msg_controllen = CMSG_LEN(sizeof *passed);
    }
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (got >= 0 && passed && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(passed, CMSG_DATA(&control.header), sizeof *passed);
    return got;
}
