#include "gram/keeper.h"

#include "common/local_socket.h"

#include <stdio.h>

static int ask(enum keeper_verb verb, const char *job, uint32_t number, const char *text)
{
    struct keeper_request request = {.verb = verb, .number = number};

    snprintf(request.job, sizeof request.job, "%s", job);
    snprintf(request.text, sizeof request.text, "%s", text);
    return local_socket_send(KEEPER_FD, &request, sizeof request, -1);
}

int keeper_register(const char *job, uint32_t ranks, struct keeper_refusal *refusal)
{
    int listening = -1;

    if (ask(KEEPER_REGISTER, job, ranks, "") < 0
        || local_socket_receive(KEEPER_FD, refusal, sizeof *refusal, &listening) != sizeof *refusal)
        *refusal =
            (struct keeper_refusal){503, {"the agent does not answer; submit the job again"}};
    return listening;
}

void keeper_report_start(const char *job)
{
    ask(KEEPER_STARTED, job, 0, "");
}

void keeper_report_end(const char *job, int status, const char *why)
{
    ask(KEEPER_ENDED, job, (uint32_t)status, why ? why : "");
}

void keeper_unregister(const char *job)
{
    ask(KEEPER_UNREGISTER, job, 0, "");
}

void keeper_log(const char *format, ...)
{
    struct error line;

    error_format_rest(&line, format);
    ask(KEEPER_LOG, "", 0, line.text);
}
