#include "gram/manager/site_job.h"

#include "gram/monitor_client.h"
#include "gram/spool/site_record.h"

const char *site_job_site_name(const struct site_job *job)
{
    const struct event_ready *ready = job->state->sites[job->site].ready;

    return ready ? ready->name : job->config->name;
}

void site_job_emit(const struct site_job *job, json_t *event)
{
    job->emit(job->context, event);
}

void site_job_fail(const struct site_job *job, enum failure_reason reason, int code,
                   const char *format, ...)
{
    struct error why;

    /* Anything after a fatal failure is a consequence, and could never be the first failure. */
    if (job->state->fatal)
        return;
    error_format_rest(&why, format);
    struct event_fail failure = event_fail_at(site_job_site_name(job), reason, code, &why);
    site_job_emit(job, MESSAGE_OF(event_fail, &failure));
}

void site_job_vanish(const struct site_job *job, const char *why)
{
    struct error text;

    error_format(&text, "%s", why);
    struct event_fail failure =
        event_fail_at(site_job_site_name(job), REASON_SITE, EXIT_GRIDRUN, &text);
    failure.vanished = true;
    if (!job->state->fatal)
        site_job_emit(job, MESSAGE_OF(event_fail, &failure));
}

void site_job_refuse_subjob(const struct site_job *job, size_t subjob, int code, const char *why)
{
    struct error full;

    if (job->plan->subjobs[subjob].start != START_LOOSE_BARRIER) {
        site_job_fail(job, REASON_SITE, code, "%s", why);
        return;
    }
    error_format(&full, "site %s: %s", job->config->name, why);
    site_job_emit(job, MESSAGE(event_withdraw, subjob, full.text));
}

void site_job_wake(const struct site_job *job)
{
    task_soon(job->advancer);
}

void site_job_save_record(const struct site_job *job)
{
    struct error err;

    if (record_write(job->start.folder, job->start.record, &err) < 0)
        monitor_log("job %s: %s", job->name.text, err.text);
}
