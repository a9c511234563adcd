#include "gram/spool/site_record.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/units.h"

#include <string.h>
#include <sys/stat.h>

static void note_time(json_t *record, const char *key)
{
    json_object_set_new(record, key, json_string(time_format(time_now()).text));
}

json_t *record_create(const struct submission *submission, const char *subject)
{
    const struct plan *plan = &submission->plan;
    json_int_t ranks = 0;

    for (size_t i = 0; i < plan->subjob_count; i++)
        ranks += submission->subjobs[i].count;
    json_t *record =
        json_pack("{si ss so so sI ss sn sn sn sn sn sn}", "version", RECORD_VERSION, "id",
                  plan_name_at(plan, submission->site).text, "name", json_text(submission->name),
                  "subject", json_text(subject), "ranks", ranks, "state", "pending", "exit_code",
                  "reason", "error", "submitted", "started", "ended");
    note_time(record, "submitted");
    return record;
}

void record_note_waiting(json_t *record, const char *reason, const char *scheduler_id)
{
    json_object_set_new(record, "waiting_for", json_text(reason));
    json_object_set_new(record, "scheduler_id", json_text(scheduler_id));
}

void record_note_start(json_t *record)
{
    json_object_set_new(record, "state", json_string("running"));
    note_time(record, "started");
}

void record_note_end(json_t *record, const struct failure *failure)
{
    json_object_update_new(record, failure_to_json(failure));
    note_time(record, "ended");
}

bool record_has_ended(const json_t *record)
{
    return json_get_string(record, "ended");
}

int record_write(const char *folder, const json_t *record, struct error *err)
{
    char *path = path_join(folder, RECORD_FILE);
    int result = json_write_file(path, record, S_IRUSR | S_IWUSR, err);

    free(path);
    return result;
}

json_t *record_read(const char *folder, const char *subject, struct error *err)
{
    char *path = path_join(folder, RECORD_FILE);

    file_refresh(path); /* its manager may be on another host */
    json_t *record = json_read_file(path, err);
    const char *owner = json_get_string(record, "subject");

    free(path);
    if (!owner || strcmp(owner, subject) != 0)
        error_format(err, "the site has no such job of yours");
    else if (json_get_integer(record, "version") > RECORD_VERSION)
        error_format(err, "the job's record is of format %ld, and this agent reads up to %d",
                     json_get_integer(record, "version"), RECORD_VERSION);
    else
        return record;
    json_decref(record);
    return nullptr;
}
