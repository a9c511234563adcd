#include "transport/rank/pmi_client.h"

#include "transport/rank/rank_process.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

[[noreturn]] static void fail_lost(void)
{
    process_fail("the rank lost its connection to gridrun; see that the program keeps PMI_FD and "
                 "the descriptors that it inherits");
}

static int ask(enum rank_verb verb, const char *key, const char *value)
{
    int socket = process_descriptor(MPI_VARIABLE("PMI_FD"));
    struct rank_request request = {.verb = (char)verb};

    snprintf(request.key, sizeof request.key, "%s", key);
    snprintf(request.value, sizeof request.value, "%s", value);
    if (send(socket, &request, sizeof request, MSG_NOSIGNAL) != sizeof request)
        fail_lost();
    return socket;
}

/* Returns the answer, or -1 if it has not come. */
static int take_answer(int socket, int flags)
{
    char answer;
    ssize_t length = recv(socket, &answer, 1, flags);

    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        fail_lost();
    return length > 0 ? answer : -1;
}

static bool exchange(enum rank_verb verb, const char *key, const char *value)
{
    int socket = ask(verb, key, value), answer;

    while ((answer = take_answer(socket, 0)) < 0)
        continue;
    return answer == 1;
}

int pmi_enter_barrier(bool is_last)
{
    return ask(is_last ? RANK_LAST_BARRIER : RANK_BARRIER, "", "");
}

bool pmi_barrier_has_ended(int socket)
{
    return take_answer(socket, MSG_DONTWAIT) >= 0;
}

void pmi_put(const char *key, const char *value)
{
    exchange(RANK_PUT, key, value);
}

bool pmi_has(const char *key)
{
    return exchange(RANK_HAS, key, "");
}

bool pmi_is_open(void)
{
    return send(process_descriptor(MPI_VARIABLE("PMI_FD")), "", 0, MSG_NOSIGNAL) == 0;
}
