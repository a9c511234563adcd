#include "launcher/coordinator/status.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "launcher/coordinator/report.h"
#include "launcher/record/job_record.h"
#include "launcher/record/saved_job.h"
#include "launcher/site/site.h"
#include "launcher/site/stdin_feed.h"
#include "launcher/staging/downloads.h"
#include "protocol/journal.h"

#include <string.h>
#include <unistd.h>

static const char RECORD_KEY[] = "record";

static json_t *list_earlier_notes(const struct run *run)
{
    json_t *all = json_array();

    for (size_t i = 0; i < json_array_size(run->earlier_attempts); i++) {
        const json_t *notes = json_object_get(json_array_get(run->earlier_attempts, i), "notes");
        for (size_t k = 0; k < json_array_size(notes); k++)
            json_array_append_new(all, json_sprintf("attempt %zu: %s", i,
                                                    json_string_value(json_array_get(notes, k))));
    }
    return all;
}

json_t *status_list_notes(const struct attempt *attempt, bool with_earlier)
{
    const struct run *run = &attempt->run;
    json_t *all = with_earlier ? list_earlier_notes(run) : json_array();
    struct error line;

    for (unsigned site = 0; site < run->plan.site_count; site++) {
        const struct event_done *done = run->state->sites[site].done;
        for (size_t i = 0; done && i < done->notes.count; i++) {
            error_format(&line, "site %s: %s", job_state_site_name(run->state, site),
                         done->notes.items[i]);
            json_array_append_new(all, json_text(line.text));
        }
        if (attempt->sites && site_kept_output(attempt->sites[site])) {
            error_format(&line, "site %s cannot be reached, so the end of its output is missing",
                         job_state_site_name(run->state, site));
            json_array_append_new(all, json_text(line.text));
        }
    }
    return all;
}

static const char *find_trouble(const struct attempt *attempt)
{
    if (attempt->awaits_proxy)
        return attempt->sign_on.failure.text;
    for (size_t i = 0; attempt->sites && i < attempt->run.plan.site_count; i++)
        if (site_trouble(attempt->sites[i]))
            return site_trouble(attempt->sites[i]);
    for (size_t i = 0;
         attempt->sites && attempt->sign_on.failure.text[0] && i < attempt->run.plan.site_count;
         i++)
        if (site_kept_output(attempt->sites[i]))
            return attempt->sign_on.failure.text;
    return nullptr;
}

/* Several sites often give the same message. */
static void add_once(json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(json_string_value(json_array_get(list, i)), text) == 0)
            return;
    json_array_append_new(list, json_text(text));
}

static struct error describe_missing(const struct run *run, const char *why, bool has_ended)
{
    struct error line;

    if (!has_ended)
        error_format(&line, "%s; the job goes on, and this is tried again", why);
    else if (run_can_be_completed(run))
        error_format(&line,
                     "%s; mend the cause, and \"gridstat %s\" gets what is missing from the sites",
                     why, run->plan.id);
    else if (!run->plan.throwaway)
        error_format(&line, "%s; job %s has no record here, so only its sites have its output", why,
                     run->plan.id);
    else
        error_format(&line, "%s; what is missing is lost", why);
    return line;
}

/* Whether stdin was lost with an earlier coordinator. The rank then gets no end of file, which
 * would make a part of its input look like the whole. */
static bool is_stdin_cut(const struct attempt *attempt)
{
    uint64_t size;

    return attempt->run.is_resumed && attempt->run.plan.stdin_rank >= 0
           && !stdin_feed_is_delivered(attempt->stdin_feed, &size);
}

json_t *status_list_missing(const struct attempt *attempt, bool has_ended)
{
    const struct run *run = &attempt->run;
    json_t *list = json_array(), *why;
    const char *key;

    json_object_foreach (run->missing, key, why)
        add_once(list, describe_missing(run, json_string_value(why), has_ended).text);
    json_object_foreach (run->lost, key, why)
        add_once(list, json_string_value(why));
    if (!has_ended && is_stdin_cut(attempt))
        add_once(list, "its stdin was cut short when gridrun ended; a rank that reads on will wait "
                       "until the job is cancelled");
    return list;
}

static void turn_into_status(const struct attempt *attempt, json_t *report, bool has_ended)
{
    const struct run *run = &attempt->run;

    json_object_del(report, "ranks");
    json_object_del(report, "pairs");
    json_object_del(report, "relays");
    json_object_update_new(
        report,
        json_pack("{so so so sO sO sb sb}", "trouble",
                  json_text(has_ended ? nullptr : find_trouble(attempt)), "notes",
                  run->is_completing ? json_incref(json_object_get(run->earlier, "notes"))
                                     : status_list_notes(attempt, true),
                  "warnings", status_list_missing(attempt, has_ended), "to_retry", run->missing,
                  "lost", run->lost, "lacks_files", downloads_are_missing(attempt->downloads),
                  "incomplete",
                  has_ended && json_object_size(run->missing) && run_can_be_completed(run)));
}

static int publish(struct attempt *attempt, const struct failure *ending, struct error *err)
{
    struct run *run = &attempt->run;
    json_t *report = report_describe(attempt->report, run, ending);
    int result = job_record_write(run->record, JOB_RECORD_REPORT, report, err);

    turn_into_status(attempt, report, ending);
    if (result == 0)
        result = job_record_write_status(run->record, report, err);
    json_decref(report);
    return result;
}

int status_open_journal(struct run *run, struct error *err)
{
    char *folder = job_record_attempt_folder(run->record, run->plan.attempt);

    if (!run->plan.attempt || folder_create(folder, S_IRWXU, err) == 0)
        run->journal = journal_open(folder, err);
    free(folder);
    return run->journal < 0 ? -1 : 0;
}

static int advance_record(struct attempt *attempt, struct error *err)
{
    struct run *run = &attempt->run;

    if (status_open_journal(run, err) < 0
        || saved_job_advance(run->record, &run->plan, attempt->keys, run->earlier_attempts, err)
               < 0)
        return error_prefix(err, "cannot record the next attempt");
    status_publish(attempt, nullptr);
    job_record_catch_up(run->record);
    return 0;
}

static int write_first_files(struct attempt *attempt, struct error *err)
{
    struct run *run = &attempt->run;
    const struct job_to_save job = {run->options, run->job, &run->plan, attempt->keys,
                                    attempt->sign_on.credential};

    if (saved_job_write(run->record, &job, err) < 0 || status_open_journal(run, err) < 0)
        return -1;
    /* Allocate the journal's first block, so that a few events fit even if the disk fills. */
    if (file_write_all(run->journal, "\n", 1) < 0)
        return error_set(err, "cannot write in %s: %m", run->record->folder);
    return publish(attempt, nullptr, err);
}

int status_begin(struct attempt *attempt, struct error *err)
{
    struct run *run = &attempt->run;

    if (run->plan.attempt)
        return run->record ? advance_record(attempt, err) : 0;
    /* Dry runs and foreground local jobs leave nothing to ask about, so they get no record. */
    if (run->job->dry_run || (run->options->local && !run->options->detach))
        return 0;
    run->record = job_record_create(run->plan.id, err);
    if (run->record && write_first_files(attempt, err) == 0) {
        front_link_send(run->front, FRONT_RECORDED, 0, run->plan.id);
        if (run->front->channel)
            channel_flush(run->front->channel);
        return 0;
    }
    if (run->record)
        file_remove_tree(run->record->folder);
    status_end(run);
    run_trace(run, "the job has no record: %s", err->text);
    if (!run->options->detach)
        return 0;
    return error_set(err, "%s; set XDG_STATE_HOME to a place for job records", err->text);
}

void status_resume(struct attempt *attempt)
{
    struct run *run = &attempt->run;
    struct error ignored;

    run->earlier = job_record_read_status(run->record, &ignored);
    run->is_completing = json_get_string(run->earlier, "ended");
    json_object_update(run->lost, json_object_get(run->earlier, "lost"));
    report_resume(attempt->report, run->earlier);
}

struct failure status_recall_ending(const struct run *run)
{
    return (struct failure){
        .reason = failure_reason_parse(json_get_string(run->earlier, "reason")),
        .code = (int)json_get_integer(run->earlier, "exit_code"),
        .message = (char *)json_get_string(run->earlier, "error"),
        .site = (char *)json_get_string(run->earlier, "error_site"),
    };
}

void status_publish(struct attempt *attempt, const struct failure *ending)
{
    struct run *run = &attempt->run;
    struct error err;

    if (!run->record || (run->is_completing && !ending))
        return;
    run_check_claim(run);
    json_object_del(run->missing, RECORD_KEY);
    if (publish(attempt, ending, &err) == 0)
        return;
    error_prefix(&err, "the job's record is not up to date");
    json_object_set_new(run->missing, RECORD_KEY, json_text(err.text));
    json_t *status = report_describe(attempt->report, run, ending);
    turn_into_status(attempt, status, ending);
    job_record_write_spare(run->record, status);
    json_decref(status);
}

void status_publish_trouble(struct run *run, const char *trouble)
{
    struct error ignored;

    if (!run->earlier)
        return;
    json_object_set_new(run->earlier, "trouble", json_text(trouble));
    if (job_record_write_status(run->record, run->earlier, &ignored) < 0)
        job_record_write_spare(run->record, run->earlier);
}

void status_tick(struct run *run)
{
    run_check_claim(run);
    if (json_object_get(run->missing, RECORD_KEY))
        run_note_change(run);
}

void status_end(struct run *run)
{
    if (run->journal >= 0)
        close(run->journal);
    job_record_close(run->record);
    run->journal = -1;
    run->record = nullptr;
}
