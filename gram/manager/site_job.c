#include "gram/manager/site_job.h"

#include "common/json.h"
#include "gram/manager/nodes/backend_driver.h"

#include <stdlib.h>
#include <string.h>

const char *manager_site_name(const struct manager *manager)
{
    const char *announced = json_get_string(manager->state->sites[manager->site].ready, "name");

    return announced ? announced : manager->config->name;
}

void manager_emit(struct manager *manager, json_t *event)
{
    if (driver_holds_back(manager->driver, event))
        return;
    char *text = job_state_stamp(manager->state, event);
    overlay_broadcast(manager->overlay, text, strlen(text));
    free(text);
}

void manager_fail(struct manager *manager, enum failure_reason reason, int code, const char *format,
                  ...)
{
    struct error why;

    /* What goes wrong after that is a consequence, and could never be the first failure. */
    if (manager->state->fatal)
        return;
    error_format_rest(&why, format);
    manager_emit(manager,
                 event_failure(reason, code, "site %s: %s", manager_site_name(manager), why.text));
}

void manager_refuse_subjob(struct manager *manager, size_t subjob, int code, const char *why)
{
    struct error full;

    if (manager->plan->subjobs[subjob].start != START_LOOSE_BARRIER) {
        manager_fail(manager, REASON_SITE, code, "%s", why);
        return;
    }
    error_format(&full, "site %s: %s", manager->config->name, why);
    manager_emit(manager, event_withdrawal(subjob, full.text));
}

void manager_wake(struct manager *manager)
{
    task_soon(manager->advancer);
}
