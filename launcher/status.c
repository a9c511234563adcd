#include "launcher/status.h"

#include "common/json.h"
#include "launcher/front.h"
#include "launcher/job_record.h"
#include "launcher/report.h"
#include "launcher/saved_job.h"
#include "launcher/site.h"
#include "protocol/journal.h"

#include <unistd.h>

int status_begin(struct run *run, struct error *err)
{
    /* Nothing of these would be left to ask about. */
    if (run->job->dry_run || (run->options->local && !run->options->detach))
        return 0;
    run->record = job_record_create(run->plan.id, err);
    if (run->record && saved_job_write(run, err) == 0
        && (run->journal = journal_open(run->record->folder, err)) >= 0) {
        status_publish(run, NULL);
        job_record_catch_up(run->record);
        run_tell_front(run, FRONT_RECORDED, 0, run->plan.id);
        if (run->front)
            channel_flush(run->front);
        return 0;
    }
    status_end(run);
    run_trace(run, "the job has no record: %s", err->text);
    return run->options->detach ? -1 : 0;
}

int status_resume(struct run *run, struct error *err)
{
    json_t *earlier = job_record_read(run->record, JOB_RECORD_STATUS, err);

    report_resume(run->report, earlier);
    json_decref(earlier);
    run->journal = journal_open(run->record->folder, err);
    return run->journal < 0 ? -1 : 0;
}

static const char *find_trouble(const struct run *run)
{
    for (size_t i = 0; run->sites && i < run->plan.site_count; i++)
        if (site_trouble(run->sites[i]))
            return site_trouble(run->sites[i]);
    return NULL;
}

void status_publish(struct run *run, const struct failure *ending)
{
    struct error err;

    if (!run->record)
        return;
    json_t *report = report_describe(run->report, run, ending);
    if (job_record_write(run->record, JOB_RECORD_REPORT, report, &err) < 0)
        run_trace(run, "%s", err.text);
    json_object_del(report, "ranks");
    json_object_del(report, "pairs");
    json_object_del(report, "relays");
    json_object_set_new(report, "trouble", json_text(ending ? NULL : find_trouble(run)));
    json_object_set_new(report, "notes", run_list_notes(run));
    if (job_record_write(run->record, JOB_RECORD_STATUS, report, &err) < 0)
        run_trace(run, "%s", err.text);
    json_decref(report);
}

void status_end(struct run *run)
{
    if (run->journal >= 0)
        close(run->journal);
    job_record_close(run->record);
    run->journal = -1;
    run->record = NULL;
}
