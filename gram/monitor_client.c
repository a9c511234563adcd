#include "gram/monitor_client.h"

#include "common/io/local_socket.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int ask(enum monitor_verb verb, const char *job, uint32_t number, const char *text)
{
    struct monitor_request request = {.verb = verb, .number = number};

    snprintf(request.job, sizeof request.job, "%s", job);
    snprintf(request.text, sizeof request.text, "%s", text);
    return local_socket_send(MONITOR_FD, &request, sizeof request, -1);
}

int monitor_register(const char *job, uint32_t ranks, const char *program, const char *name,
                     struct monitor_refusal *refusal)
{
    struct monitor_request request = {.verb = MONITOR_REGISTER, .number = ranks};
    int listening = -1;

    snprintf(request.job, sizeof request.job, "%s", job);
    snprintf(request.text, sizeof request.text, "%.500s%c%.500s", program, '\0', name ? name : "");
    if (local_socket_send(MONITOR_FD, &request, sizeof request, -1) < 0
        || local_socket_receive(MONITOR_FD, refusal, sizeof *refusal, &listening)
               != sizeof *refusal)
        *refusal =
            (struct monitor_refusal){503, {"the agent does not answer; submit the job again"}};
    return listening;
}

/* As many names go as fit. The head's is not known yet, and is empty. */
void monitor_report_nodes(const char *job, const struct strv *nodes)
{
    char text[sizeof(struct monitor_request){}.text] = "", head[HOST_NAME_MAX + 1] = "";
    size_t used = 0;

    gethostname(head, sizeof head - 1);
    for (size_t i = 0; i < nodes->count; i++) {
        const char *name = *nodes->items[i] ? nodes->items[i] : head;
        if (used + strlen(name) + strlen(",") >= sizeof text)
            break;
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s", i ? "," : "", name);
    }
    ask(MONITOR_PLACED, job, (uint32_t)nodes->count, text);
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
