#include "gram/manager/staging/staged_files.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/install/software.h"
#include "gram/spool/site_record.h"

#include <string.h>
#include <unistd.h>

bool staged_files_job_is_failing(const struct staged_files *staging)
{
    return staging->job->state->first.message || staging->nodes->hold_a_failure(staging->context);
}

void staged_files_refuse(const struct staged_file *file, const char *why)
{
    struct site_job *job = file->staging->job;

    if (job->plan->subjobs[file->job.subjob].start == START_LOOSE_BARRIER)
        site_job_refuse_subjob(job, file->job.subjob, EXIT_GRIDRUN, why);
    else
        site_job_fail(job, REASON_STAGING, EXIT_GRIDRUN, "%s", why);
}

void staged_files_settle(struct staged_file *file, const char *why)
{
    struct error err;

    if (file->settled)
        return;
    file->settled = true;
    file->staging->unsettled--;
    if (!why && file->job.role == FILE_SOFTWARE && strcmp(file->held, file->path) != 0) {
        if (software_adopt(file->held, file->path, file->job.owner->software_key, &err) < 0)
            why = err.text;
        replace_text(&file->held, xstrdup(file->path));
    }
    if (why)
        staged_files_refuse(file, why);
    else if (file->job.role == FILE_PROGRAM)
        chmod(file->held, S_IRWXU);
    site_job_wake(file->staging->job);
}

void staged_files_fail_out(struct staged_files *staging, const char *format, ...)
{
    struct site_job *job = staging->job;
    struct error why;

    error_format_rest(&why, format);
    if (!job->state->unsaved)
        site_job_emit(
            job, MESSAGE(event_unsaved, "not all of the job's files could be brought together"));
    /* Only the job's first failure is reported as a failure. Later ones become notes. */
    if (staging->has_failed_out || staged_files_job_is_failing(staging)) {
        strv_add(&staging->notes, why.text);
    } else {
        struct event_fail failure =
            event_fail_at(job->config->name, REASON_STAGING, EXIT_GRIDRUN, &why);
        failure.gentle = true;
        site_job_emit(job, MESSAGE_OF(event_fail, &failure));
    }
    staging->has_failed_out = true;
}

void staged_files_start_urls(const struct staged_files *staging, struct urls *urls)
{
    const struct agent_config *config = staging->job->config;
    char *inputs = path_join(staging->job->start.folder, RECORD_INPUTS_FILE);
    struct strv environment = {};

    strv_add_all(&environment, environ);
    for (size_t i = 0; i < config->environment.count; i++)
        strv_put(&environment, config->environment.items[i]);
    urls_start(urls,
               &(struct url_settings){job_proxy_text(staging->proxy), config->trust, staging->stamp,
                                      inputs},
               environment.items);
    free(inputs);
    strv_clear(&environment);
}

void staged_files_wake(void *staging)
{
    site_job_wake(((struct staged_files *)staging)->job);
}
