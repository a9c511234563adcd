/* Unix-domain sockets: by path, and carrying descriptors. All that are made close on exec. */
#ifndef COMMON_IO_LOCAL_SOCKET_H
#define COMMON_IO_LOCAL_SOCKET_H

#include <sys/types.h>

/* Listen on, or connect to, the socket `name` in `folder`, whose path may be of any length.
 * `type` is as for socket(). Returns the socket, or -1 with errno set. */
int local_socket_listen(const char *folder, const char *name, int type);
int local_socket_connect(const char *folder, const char *name, int type);

/* Whether a process still has that socket open, found out without disturbing the process. Not for
 * datagram sockets. */
bool local_socket_is_bound(const char *folder, const char *name);

/* Send one message, with the descriptor `passed` unless that is -1. Returns 0 or -1. */
int local_socket_send(int socket, const void *data, size_t size, int passed);

/* Receive one message as recv() does. `*passed` is the descriptor that came with it, or -1;
 * with a nullptr `passed`, none is accepted. */
ssize_t local_socket_receive(int socket, void *data, size_t room, int *passed);

#endif
