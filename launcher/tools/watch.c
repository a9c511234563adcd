#include "launcher/tools/watch.h"

#include "common/json.h"
#include "common/log.h"
#include "common/terminal.h"
#include "common/units.h"
#include "launcher/revival.h"

#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_STEP_US = 2000, PAUSE_MAX_US = 100000, REVIVALS_MAX = 5 };

static int read_status(struct watch *watch, struct error *err)
{
    json_t *status = job_record_read(watch->record, JOB_RECORD_STATUS, err);

    if (!status)
        return -1;
    json_decref(watch->status);
    watch->status = status;
    return 0;
}

int watch_open(struct watch *watch, const char *id, struct error *err)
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

int watch_poll(struct watch *watch, struct error *err)
{
    if (watch_has_ended(watch))
        return 1;
    /* In this order, a coordinator that has gone has written all that it ever will. */
    bool claimed = job_record_is_claimed(watch->record);
    if (read_status(watch, err) < 0)
        return -1;
    if (claimed || watch_has_ended(watch))
        return watch_has_ended(watch);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    const char *trouble = json_get_string(watch->status, "trouble");
    if ((watch->revivals && trouble) || watch->revivals == REVIVALS_MAX)
        return error_set(err, "job %s may still be running, but cannot be followed: %s",
                         watch->record->id, trouble ? trouble : "its coordinator keeps ending");
    int revived = revival_start(watch->record, err);
    watch->revivals += revived > 0;
    return revived < 0 ? -1 : 0;
}

void watch_pause(struct watch *watch)
{
    watch->polls += PAUSE_STEP_US * watch->polls < PAUSE_MAX_US;
    usleep(PAUSE_STEP_US * watch->polls);
}

static bool is_settled(struct watch *watch, bool until_end)
{
    struct error err;
    unsigned revivals = watch->revivals;
    bool caught_up = !watch_has_ended(watch) && !job_record_is_catching_up(watch->record);
    int result = watch_poll(watch, &err);

    if (result < 0)
        json_object_set_new(watch->status, "trouble", json_text(err.text));
    return result != 0 || (!until_end && caught_up && watch->revivals == revivals);
}

void watch_settle(struct watch *watches, size_t count, bool until_end, double seconds)
{
    double give_up_at = time_monotonic() + seconds;
    struct watch clock = {0};

    for (;; watch_pause(&clock)) {
        size_t settled = 0;
        for (size_t i = 0; i < count; i++)
            settled += is_settled(&watches[i], until_end);
        if (!until_end && terminal_is_asking())
            give_up_at = time_monotonic() + seconds;
        if (settled == count || time_monotonic() > give_up_at)
            return;
    }
}

int watch_conclude(const struct watch *watch)
{
    const json_t *notes = json_object_get(watch->status, "notes");
    const char *error = json_get_string(watch->status, "error");

    for (size_t i = 0; i < json_array_size(notes); i++)
        log_line("%s", json_string_value(json_array_get(notes, i)));
    if (error)
        log_line("job %s: %s", watch->record->id, error);
    return (int)json_get_integer(watch->status, "exit_code");
}

void watch_clear(struct watch *watch)
{
    job_record_close(watch->record);
    json_decref(watch->status);
    *watch = (struct watch){0};
}
