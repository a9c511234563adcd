#include "gram/manager/nodes/failure_cause.h"

#include "common/util/memory.h"
#include "gram/backend/allocate/allocator.h"

#include <signal.h>

struct failure_cause {
    struct site_job *job;
    struct allocation *allocation;
    task_function *stop_nodes;
    void *context;
    json_t *held; /* nullptr unless the cause is being sought */
    bool concluding;
    struct task *opener;
};

static bool has_failed_rank(const json_t *json, int signal)
{
    struct event_exit event = {};
    bool found = false;

    if (!EVENT_READ(event_exit, json, &event))
        return false;
    for (const struct rank_end *end = event.ranks; end < event.ranks + event.rank_count; end++)
        found |= !end->stopped && !end->aborted && end->code && (!signal || end->signal == signal);
    CLEAR(event_exit, &event);
    return found;
}

static bool is_site_failure(const json_t *json)
{
    struct event_fail event;

    if (!EVENT_READ(event_fail, json, &event))
        return false;
    enum failure_reason reason = failure_reason_parse(event.reason);
    CLEAR(event_fail, &event);
    return reason == REASON_NODE || reason == REASON_SITE;
}

/* A site's failure or a rank killed by SIGKILL ends the job whatever the cause, and may be the only
 * sign of a kill for lack of memory. */
static bool calls_for_thoroughness(const json_t *event)
{
    return is_site_failure(event) || has_failed_rank(event, SIGKILL);
}

static void ask_backend(void *context)
{
    struct failure_cause *cause = context;
    bool thoroughly = calls_for_thoroughness(json_array_get(cause->held, 0));

    if (thoroughly)
        cause->stop_nodes(cause->context);
    cause->allocation->allocator->explain(cause->allocation, thoroughly);
}

bool failure_cause_takes(struct failure_cause *cause, json_t *event)
{
    if (!cause->held && !cause->concluding && !cause->job->state->fatal
        && (is_site_failure(event) || has_failed_rank(event, 0))) {
        cause->held = json_array();
        task_soon(cause->opener);
    }
    /* Other events pass: they are not about the job's end, and running ranks may need them. */
    if (!cause->held
        || !(is_site_failure(event) || MESSAGE_IS(event_exit, event)
             || MESSAGE_IS(event_done, event)))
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
    struct site_job *job = cause->job;
    json_t *held = cause->held;

    cause->held = nullptr;
    cause->concluding = true;
    if (verdict)
        site_job_fail(job, verdict->reason, verdict->code, "%s", verdict->why.text);
    for (size_t i = 0; i < json_array_size(held); i++)
        if (!job->state->fatal || !MESSAGE_IS(event_fail, json_array_get(held, i)))
            site_job_emit(job, json_incref(json_array_get(held, i)));
    cause->concluding = false;
    json_decref(held);
    if (job->state->fatal || job_state_site_is_over(job->state, job->site))
        cause->stop_nodes(cause->context);
}

struct failure_cause *failure_cause_create(struct site_job *job, struct allocation *allocation,
                                           task_function *stop_nodes, void *context)
{
    struct failure_cause *cause = xcalloc(1, sizeof *cause);

    *cause = (struct failure_cause){
        .job = job, .allocation = allocation, .stop_nodes = stop_nodes, .context = context};
    cause->opener = task_create(job->loop, ask_backend, cause);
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
