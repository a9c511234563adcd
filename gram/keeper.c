#include "gram/keeper.h"

#include "common/local_socket.h"

#include <stdarg.h>
#include <stdio.h>

static int ask(enum keeper_verb verb, const char *text)
{
    struct keeper_request request = {.verb = verb};

    snprintf(request.text, sizeof request.text, "%s", text);
    return local_socket_send(KEEPER_FD, &request, sizeof request, -1);
}

int keeper_register(const char *job, struct error *err)
{
    int listening = -1;

    if (ask(KEEPER_REGISTER, job) < 0
        || local_socket_receive(KEEPER_FD, err, sizeof *err, &listening) != sizeof *err)
        return error_set(err, "the agent does not answer; submit the job again");
    return listening;
}

void keeper_unregister(const char *job)
{
    ask(KEEPER_UNREGISTER, job);
}

void keeper_log(const char *format, ...)
{
    struct error line;
    va_list args;

    va_start(args, format);
    vsnprintf(line.text, sizeof line.text, format, args);
    va_end(args);
    ask(KEEPER_LOG, line.text);
}
