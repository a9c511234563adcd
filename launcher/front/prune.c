#include "launcher/front/prune.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/units.h"
#include "launcher/output/output_copy.h"
#include "launcher/record/job_record.h"
#include "protocol/event.h"

#include <stdlib.h>
#include <time.h>

enum { DAY = 24 * 3600, KEEP_SECONDS = 30 * DAY, WORK_SECONDS = 1 };

/* After any other ending, a site may hold files that no note names. */
static bool ended_in_order(const json_t *status)
{
    const char *reason = json_get_string(status, "reason");

    switch (reason ? failure_reason_parse(reason) : REASON_EXIT) {
    case REASON_EXIT:
    case REASON_SIGNAL:
    case REASON_ABORT:
    case REASON_TIMEOUT:
    case REASON_CANCELLED:
    case REASON_MEMORY:
    case REASON_PREEMPTED:
        return true;
    default:
        return !json_get_string(status, "started");
    }
}

/* Files that were left at a site, or could not come, are named in the notes and warnings. */
static bool is_done_with(const json_t *status)
{
    double ended = time_parse(json_get_string(status, "ended"));

    return job_record_status_is_final(status) && ended > 0 && ended < time_now() - KEEP_SECONDS
           && ended_in_order(status) && !json_get_flag(status, "lacks_files")
           && !json_array_size(json_object_get(status, "notes"))
           && !json_array_size(json_object_get(status, "warnings"));
}

static void prune_record(const char *id)
{
    struct error ignored;
    struct job_record *record = job_record_open(id, &ignored);
    json_t *status = record ? job_record_read_status(record, &ignored) : nullptr;

    if (is_done_with(status)
        && !output_copy_is_unread(record, json_array_size(json_object_get(status, "subjobs"))))
        job_record_remove(record, &ignored);
    json_decref(status);
    job_record_close(record);
}

/* Each run starts at another record, so those that stay cannot use up every run's time. */
static void prune_some(const struct strv *ids)
{
    double stop_at = time_monotonic() + WORK_SECONDS;
    size_t first = (size_t)(time_now() * 1000);

    for (size_t i = 0; i < ids->count && time_monotonic() < stop_at; i++)
        prune_record(ids->items[(first + i) % ids->count]);
}

void prune_records(void)
{
    char *stamp = path_in_state("pruned");
    struct strv ids = {};
    struct stat status;
    struct error ignored;

    if (stat(stamp, &status) < 0 || labs(time(nullptr) - status.st_mtime) > DAY)
        job_record_list(&ids);
    if (ids.count && file_replace(stamp, "", 0, S_IRUSR | S_IWUSR, &ignored) == 0)
        prune_some(&ids);
    strv_clear(&ids);
    free(stamp);
}
