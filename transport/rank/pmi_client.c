#include "transport/rank/pmi_client.h"

#include "transport/rank/rank_process.h"

#include <errno.h>
#include <stdio.h>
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

/* Returns whether the reply, which must be short, reports success. */
static bool exchange(const char *request)
{
    int socket = pmi_ask(request);
    char reply[128] = "";

    for (size_t used = 0; !strchr(reply, '\n');) {
        ssize_t length = recv(socket, reply + used, sizeof reply - 1 - used, 0);

        if (length == 0 || (length < 0 && errno != EINTR))
            fail_lost();
        if (length > 0)
            used += (size_t)length;
    }
    return strstr(reply, " rc=0") != NULL;
}

void pmi_put(const char *key, const char *value)
{
    char request[160];

    snprintf(request, sizeof request, "cmd=put key=%s value=%s\n", key, value);
    exchange(request);
}

bool pmi_has(const char *key)
{
    char request[96];

    snprintf(request, sizeof request, "cmd=get key=%s\n", key);
    return exchange(request);
}

bool pmi_is_open(void)
{
    return send(process_descriptor("PMI_FD"), "", 0, MSG_NOSIGNAL) == 0;
}
