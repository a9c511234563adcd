#include "transport/rank/pmi.h"

#include "transport/rank/process.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static _Noreturn void fail_lost(void)
{
    process_fail("the rank lost its connection to gridrun; see that the program keeps PMI_FD and "
                 "the descriptors that it inherits");
}

int pmi_ask(const char *request)
{
    int socket = process_descriptor("PMI_FD");

    if (send(socket, request, strlen(request), MSG_NOSIGNAL) != (ssize_t)strlen(request))
        fail_lost();
    return socket;
}

/* The server sends nothing but the one line. */
bool pmi_answered(int socket)
{
    char reply[64];
    ssize_t length = recv(socket, reply, sizeof reply, MSG_DONTWAIT);

    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        fail_lost();
    return length > 0 && reply[length - 1] == '\n';
}
