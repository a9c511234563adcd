#include "gram/monitor_client.h"

#include "common/io/local_socket.h"

#include <stdio.h>

static int ask(enum monitor_verb verb, const char *job, uint32_t number, const char *text)
{
    struct monitor_request request = {.verb = verb, .number = number};

    snprintf(request.job, sizeof request.job, "%s", job);
    snprintf(request.text, sizeof request.text, "%s", text);
    return local_socket_send(MONITOR_FD, &request, sizeof request, -1);
}

int monitor_register(const char *job, uint32_t ranks, struct monitor_refusal *refusal)
{
    int listening = -1;

    if (ask(MONITOR_REGISTER, job, ranks, "") < 0
        || local_socket_receive(MONITOR_FD, refusal, sizeof *refusal, &listening)
               != sizeof *refusal)
        *refusal =
            (struct monitor_refusal){503, {"the agent does not answer; submit the job again"}};
    return listening;
}

void monitor_report_start(const char *job)
{
    ask(MONITOR_STARTED, job, 0, "");
}

void monitor_report_end(const char *job, int status, const char *why)
{
    ask(MONITOR_ENDED, job, (uint32_t)status, why ? why : "");
}

void monitor_unregister(const char *job)
{
    ask(MONITOR_UNREGISTER, job, 0, "");
}

void monitor_log(const char *format, ...)
{
    struct error line;

    error_format_rest(&line, format);
    ask(MONITOR_LOG, "", 0, line.text);
}
