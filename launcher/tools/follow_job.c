#include "launcher/tools/follow_job.h"

#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/subprocess.h"
#include "common/util/terminal.h"
#include "common/util/units.h"
#include "launcher/coordinator/recover.h"
#include "launcher/record/job_lookup.h"
#include "launcher/record/saved_job.h"
#include "launcher/tools/site_verdict.h"
#include "protocol/event.h"
#include "protocol/files.h"

#include <unistd.h>

enum { RECOVERIES_MAX = 5 };
static const double ASKING_SECONDS = 10;

static int read_status(struct watch *watch, struct error *err)
{
    json_t *status = job_record_read_status(watch->record, err);

    if (!status)
        return -1;
    json_decref(watch->status);
    watch->status = status;
    return 0;
}

int watch_open(struct watch *watch, const char *word, struct error *err)
{
    *watch = (struct watch){.record = job_lookup_open(word, err)};
    return watch->record ? read_status(watch, err) : -1;
}

int watch_open_id(struct watch *watch, const char *id, struct error *err)
{
    *watch = (struct watch){.record = job_record_open(id, err)};
    return watch->record ? read_status(watch, err) : -1;
}

int watch_read_plan(const struct watch *watch, struct plan *plan, struct error *err)
{
    json_t *saved = job_record_read(watch->record, JOB_RECORD_JOB, err);
    int result = saved ? plan_from_json(json_object_get(saved, "plan"), plan, err) : -1;

    json_decref(saved);
    return result;
}

bool watch_has_ended(const struct watch *watch)
{
    return json_get_string(watch->status, "ended");
}

unsigned watch_attempt(const struct watch *watch)
{
    long attempts = json_get_integer(watch->status, "attempts");

    return attempts > 1 ? (unsigned)attempts - 1 : 0;
}

const json_t *watch_subjobs(const struct watch *watch, unsigned attempt)
{
    const json_t *earlier = json_array_get(json_object_get(watch->status, "earlier"), attempt);

    return json_object_get(attempt == watch_attempt(watch) ? watch->status : earlier, "subjobs");
}

static void note_silence(struct watch *watch, const struct owner_status *coordinator)
{
    struct error why;

    if (coordinator->silence <= OWNER_LATE_SECONDS)
        return;
    error_format(&why,
                 "its coordinator on %s is silent, so this may be out of date; it is taken up here "
                 "after %s of that",
                 coordinator->host, duration_format(watch->record->patience).text);
    json_object_set_new(watch->status, "trouble", json_text(why.text));
}

static bool expects_files(const struct watch *watch)
{
    struct error ignored;
    struct saved_job *saved = saved_job_read(watch->record, &ignored);
    struct plan plan = {};
    bool expects = !saved || plan_from_json(saved->stored.plan, &plan, &ignored) < 0;

    for (unsigned site = 0; !expects && site < plan.site_count; site++) {
        size_t count;
        struct job_file *files = job_files_list(&plan, saved->job->subjobs, site, &count);
        for (size_t i = 0; i < count; i++)
            expects |= files[i].role == FILE_OUTPUT && files[i].far.place == PLACE_SUBMIT;
        free(files);
    }
    plan_clear(&plan);
    saved_job_destroy(saved);
    return expects;
}

/* For a job that cannot have a coordinator, as when its record cannot be written at all. */
static int ask_sites(struct watch *watch, struct error *err)
{
    struct error cause = *err, warning;
    struct plan plan = {};
    int ended =
        watch_read_plan(watch, &plan, err) < 0 ? -1 : site_verdict_ask(&plan, watch->status, err);

    plan_clear(&plan);
    watch->asked_at = time_monotonic();
    if (ended < 0)
        return error_set(err, "job %s may still be running, but cannot be followed: %s; and %s",
                         watch->record->id, cause.text, err->text);
    error_format(
        &warning,
        "%s; the sites keep the job's output and files, so mend that and run \"gridstat %s\"",
        cause.text, watch->record->id);
    json_object_update_new(watch->status, json_pack("{sn s[o] sb sb}", "trouble", "warnings",
                                                    json_text(warning.text), "incomplete", true,
                                                    "lacks_files", expects_files(watch)));
    return ended;
}

static int recover(struct watch *watch, struct error *err)
{
    const char *trouble = json_get_string(watch->status, "trouble");

    while (subprocess_reap(nullptr))
        continue;
    if (watch->recoveries && watch_has_ended(watch))
        return 1;
    if (watch->recoveries && trouble)
        return error_set(err, "job %s may still be running, but cannot be followed: %s",
                         watch->record->id, trouble);
    int recovered = watch->recoveries < RECOVERIES_MAX
                        ? recover_job(watch->record, err)
                        : error_set(err, "its coordinator keeps ending");
    if (recovered < 0)
        return watch_has_ended(watch) ? 1 : ask_sites(watch, err);
    if (recovered)
        watch->recoveries++;
    return 0;
}

static bool is_over(const struct watch *watch)
{
    return watch->completes ? job_record_status_is_final(watch->status) : watch_has_ended(watch);
}

int watch_poll(struct watch *watch, struct error *err)
{
    if (watch->is_concluded || is_over(watch))
        return 1;
    if (watch->asked_at && time_monotonic() < watch->asked_at + ASKING_SECONDS)
        return 0;
    /* Look for the coordinator first: if it has gone, the status that we then read is its last. */
    struct owner_status coordinator = job_record_find_coordinator(watch->record);
    if (read_status(watch, err) < 0)
        return -1;
    if (is_over(watch))
        return 1;
    if (coordinator.state != OWNER_GONE) {
        note_silence(watch, &coordinator);
        return 0;
    }
    int result = recover(watch, err);
    watch->is_concluded = result > 0;
    return result;
}

void watch_pause(struct watch *watch)
{
    if (!watch->backoff.first)
        watch->backoff = BACKOFF_POLL(0.002, 0.1);
    backoff_sleep(&watch->backoff);
}

static bool is_settled(struct watch *watch, bool until_end)
{
    struct error err;
    unsigned recoveries = watch->recoveries;
    bool caught_up = !watch_has_ended(watch) && !job_record_is_catching_up(watch->record);
    int result = watch_poll(watch, &err);

    if (result < 0)
        json_object_set_new(watch->status, "trouble", json_text(err.text));
    return result != 0 || (!until_end && caught_up && watch->recoveries == recoveries);
}

void watch_settle(struct watch *watches, size_t count, bool until_end, double seconds)
{
    double give_up_at = time_monotonic() + seconds;
    struct watch clock = {};

    for (;; watch_pause(&clock)) {
        size_t settled = 0;
        for (size_t i = 0; i < count; i++)
            if (is_settled(&watches[i], until_end))
                settled++;
        if (!until_end && terminal_is_asking())
            give_up_at = time_monotonic() + seconds;
        if (settled == count || time_monotonic() > give_up_at)
            return;
    }
}

int watch_exit_status(const struct watch *watch)
{
    int code = (int)json_get_integer(watch->status, "exit_code");

    return !code && json_get_flag(watch->status, "lacks_files") ? EXIT_GRIDRUN : code;
}

void watch_warn(const struct watch *watch)
{
    const json_t *warnings = json_object_get(watch->status, "warnings");
    const char *trouble = json_get_string(watch->status, "trouble");

    for (size_t i = 0; i < json_array_size(warnings); i++)
        log_line("job %s: %s", watch->record->id, json_string_value(json_array_get(warnings, i)));
    if (trouble)
        log_line("job %s: %s", watch->record->id, trouble);
}

int watch_conclude(const struct watch *watch)
{
    const json_t *notes = json_object_get(watch->status, "notes");
    const char *error = json_get_string(watch->status, "error");

    for (size_t i = 0; i < json_array_size(notes); i++)
        log_line("%s", json_string_value(json_array_get(notes, i)));
    watch_warn(watch);
    if (error)
        log_line("job %s: %s", watch->record->id, error);
    return watch_exit_status(watch);
}

void watch_clear(struct watch *watch)
{
    job_record_close(watch->record);
    json_decref(watch->status);
    *watch = (struct watch){};
}
