#include "gram/manager/inquiry.h"

#include "common/json.h"
#include "common/memory.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/manager/nodes.h"

#include <signal.h>

struct inquiry {
    struct manager *manager;
    struct allocation *allocation;
    json_t *held; /* NULL unless the inquiry is open */
    bool concluding;
    struct task *opener;
};

static bool has_failed_rank(const json_t *event, int signal)
{
    const json_t *ends = json_object_get(event, "ranks");

    for (size_t i = 0; event_is(event, EVENT_EXIT) && i < json_array_size(ends); i++) {
        const json_t *end = json_array_get(ends, i);
        if (!json_get_flag(end, "stopped") && !json_get_flag(end, "aborted")
            && json_get_integer(end, "code")
            && (!signal || json_get_integer(end, "signal") == signal))
            return true;
    }
    return false;
}

static bool is_site_failure(const json_t *event)
{
    enum failure_reason reason = failure_reason_parse(json_get_string(event, "reason"));

    return event_is(event, EVENT_FAIL) && (reason == REASON_NODE || reason == REASON_SITE);
}

/* These end the job whatever their cause, and are all that shows of a kill for lack of memory. */
static bool calls_for_thoroughness(const json_t *event)
{
    return is_site_failure(event) || has_failed_rank(event, SIGKILL);
}

static void open_inquiry(void *context)
{
    struct inquiry *inquiry = context;
    bool thoroughly = calls_for_thoroughness(json_array_get(inquiry->held, 0));

    if (thoroughly)
        nodes_stop(inquiry->manager->nodes);
    inquiry->allocation->allocator->explain(inquiry->allocation, thoroughly);
}

bool inquiry_takes(struct inquiry *inquiry, json_t *event)
{
    if (!inquiry->held && !inquiry->concluding && !inquiry->manager->state->fatal
        && (is_site_failure(event) || has_failed_rank(event, 0))) {
        inquiry->held = json_array();
        task_soon(inquiry->opener);
    }
    /* The others do not tell of the job's end, and the ranks that still run may need them. */
    if (!inquiry->held
        || !(is_site_failure(event) || event_is(event, EVENT_EXIT) || event_is(event, EVENT_DONE)))
        return false;
    json_array_append_new(inquiry->held, event);
    return true;
}

bool inquiry_is_open(const struct inquiry *inquiry)
{
    return inquiry->held;
}

void inquiry_conclude(struct inquiry *inquiry, const struct verdict *verdict)
{
    struct manager *manager = inquiry->manager;
    json_t *held = inquiry->held;

    inquiry->held = NULL;
    inquiry->concluding = true;
    if (verdict)
        manager_fail(manager, verdict->reason, verdict->code, "%s", verdict->why.text);
    for (size_t i = 0; i < json_array_size(held); i++)
        if (!manager->state->fatal || !event_is(json_array_get(held, i), EVENT_FAIL))
            manager_emit(manager, json_incref(json_array_get(held, i)));
    inquiry->concluding = false;
    json_decref(held);
    if (manager->state->fatal || job_state_site_is_over(manager->state, manager->site))
        nodes_stop(manager->nodes);
}

struct inquiry *inquiry_create(struct manager *manager, struct allocation *allocation)
{
    struct inquiry *inquiry = xcalloc(1, sizeof *inquiry);

    *inquiry = (struct inquiry){.manager = manager, .allocation = allocation};
    inquiry->opener = task_create(manager->loop, open_inquiry, inquiry);
    return inquiry;
}

void inquiry_destroy(struct inquiry *inquiry)
{
    if (!inquiry)
        return;
    task_destroy(inquiry->opener);
    json_decref(inquiry->held);
    free(inquiry);
}
