#include "gram/manager/nodes/failure_cause.h"

#include "common/json.h"
#include "common/memory.h"
#include "gram/backend/allocate/allocator.h"
#include "gram/manager/nodes/nodes.h"

#include <signal.h>

struct failure_cause {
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

static void ask_backend(void *context)
{
    struct failure_cause *cause = context;
    bool thoroughly = calls_for_thoroughness(json_array_get(cause->held, 0));

    if (thoroughly)
        nodes_stop(cause->manager->nodes);
    cause->allocation->allocator->explain(cause->allocation, thoroughly);
}

bool failure_cause_takes(struct failure_cause *cause, json_t *event)
{
    if (!cause->held && !cause->concluding && !cause->manager->state->fatal
        && (is_site_failure(event) || has_failed_rank(event, 0))) {
        cause->held = json_array();
        task_soon(cause->opener);
    }
    /* The others do not tell of the job's end, and the ranks that still run may need them. */
    if (!cause->held
        || !(is_site_failure(event) || event_is(event, EVENT_EXIT) || event_is(event, EVENT_DONE)))
        return false;
    json_array_append_new(cause->held, event);
    return true;
}

bool failure_cause_is_open(const struct failure_cause *cause)
{
    return cause->held;
}

void failure_cause_conclude(struct failure_cause *cause, const struct verdict *verdict)
{
    struct manager *manager = cause->manager;
    json_t *held = cause->held;

    cause->held = NULL;
    cause->concluding = true;
    if (verdict)
        manager_fail(manager, verdict->reason, verdict->code, "%s", verdict->why.text);
    for (size_t i = 0; i < json_array_size(held); i++)
        if (!manager->state->fatal || !event_is(json_array_get(held, i), EVENT_FAIL))
            manager_emit(manager, json_incref(json_array_get(held, i)));
    cause->concluding = false;
    json_decref(held);
    if (manager->state->fatal || job_state_site_is_over(manager->state, manager->site))
        nodes_stop(manager->nodes);
}

struct failure_cause *failure_cause_create(struct manager *manager, struct allocation *allocation)
{
    struct failure_cause *cause = xcalloc(1, sizeof *cause);

    *cause = (struct failure_cause){.manager = manager, .allocation = allocation};
    cause->opener = task_create(manager->loop, ask_backend, cause);
    return cause;
}

void failure_cause_destroy(struct failure_cause *cause)
{
    if (!cause)
        return;
    task_destroy(cause->opener);
    json_decref(cause->held);
    free(cause);
}
