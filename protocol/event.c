#include "protocol/event.h"

#include "common/json.h"
#include "common/memory.h"

#include <string.h>

static const char *const reason_names[] = {
    [REASON_EXIT] = "exit",           [REASON_SIGNAL] = "signal",
    [REASON_ABORT] = "abort",         [REASON_TIMEOUT] = "timeout",
    [REASON_CANCELLED] = "cancelled", [REASON_MEMORY] = "memory",
    [REASON_PREEMPTED] = "preempted", [REASON_NODE] = "node",
    [REASON_NETWORK] = "network",     [REASON_CREDENTIAL] = "credential",
    [REASON_STAGING] = "staging",     [REASON_SITE] = "site",
    [REASON_USAGE] = "usage",
};

const char *failure_reason_name(enum failure_reason reason)
{
    return reason_names[reason];
}

enum failure_reason failure_reason_parse(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(reason_names); i++)
        if (strcmp(name, reason_names[i]) == 0)
            return (enum failure_reason)i;
    return REASON_SITE;
}

json_t *event_create(const char *type, json_t *members)
{
    json_t *event = members ? members : json_object();

    json_object_set_new(event, "type", json_string(type));
    return event;
}

json_t *event_failure(enum failure_reason reason, int code, const char *format, ...)
{
    struct error message;

    error_format_rest(&message, format);
    return event_create(EVENT_FAIL, json_pack("{ss si so}", "reason", reason_names[reason], "code",
                                              code, "message", json_text(message.text)));
}

json_t *event_withdrawal(size_t subjob, const char *why)
{
    return event_create(EVENT_WITHDRAW,
                        json_pack("{sI so}", "subjob", (json_int_t)subjob, "why", json_text(why)));
}

bool event_is(const json_t *event, const char *type)
{
    const char *actual = json_get_string(event, "type");

    return actual && strcmp(actual, type) == 0;
}
