#include "launcher/record/job_record.h"

#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "protocol/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPARE "spare"
#define WAS_READ "read"
#define CATCHING_UP "catching-up"

enum { SPARE_SIZE = 8 << 10, CANCEL_SIZE = 256, READ_TRIES = 3 };
static const double PATIENCE_MIN_SECONDS = 10;

static struct job_record *name_record(const char *id)
{
    struct job_record *record = xcalloc(1, sizeof *record);
    char *parent = path_in_state("jobs");

    *record = (struct job_record){.id = xstrdup(id), .folder = path_join(parent, id), .spare = -1};
    free(parent);
    return record;
}

static char *path_of(const struct job_record *record, const char *name)
{
    return path_join(record->folder, name);
}

char *job_record_attempt_folder(const struct job_record *record, unsigned attempt)
{
    return attempt ? xasprintf("%s/attempt.%u", record->folder, attempt) : xstrdup(record->folder);
}

static int open_part(const struct job_record *record, const char *name, int flags)
{
    char *path = path_of(record, name);
    int fd = open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);

    free(path);
    return fd;
}

static void remove_part(const struct job_record *record, const char *name)
{
    char *path = path_of(record, name);

    unlink(path);
    free(path);
}

static bool has_part(const struct job_record *record, const char *name)
{
    char *path = path_of(record, name);
    struct stat status;
    bool exists = file_stat_fresh(path, &status) == 0;

    free(path);
    return exists;
}

/* Overwrite a file of fixed size, which needs no disk space and no new name for other hosts to
 * learn. With a nullptr `json`, it is left blank. Returns 0, or -1 with errno set. */
static int overwrite(int fd, const json_t *json, size_t size)
{
    char *block = memset(xcalloc(size, 1), ' ', size);
    int result = -1;

    errno = EMSGSIZE;
    if ((!json || json_dumpb(json, block, size, JSON_COMPACT) <= size)
        && lseek(fd, 0, SEEK_SET) == 0)
        result = file_write_all(fd, block, size);
    free(block);
    return result;
}

/* nullptr if it is blank or absent. */
static json_t *read_overwritten(const struct job_record *record, const char *name)
{
    char *path = path_of(record, name);
    struct error ignored;
    json_t *json = json_read_file(path, &ignored);

    free(path);
    return json;
}

SCHEMA(cancel_request, OPTIONAL(cancel_request, signal),
       OPTIONAL_NUMBER(cancel_request, grace, -1));

int job_record_request_cancel(const struct job_record *record, const json_t *manner,
                              struct error *err)
{
    int fd = open_part(record, JOB_RECORD_CANCEL, O_WRONLY | O_CREAT);
    int written = fd < 0 ? -1 : overwrite(fd, manner, CANCEL_SIZE);

    if ((fd >= 0 && close(fd) < 0) || written < 0)
        return error_set(err, "cannot write in %s: %m", record->folder);
    return 0;
}

json_t *job_record_read_cancel(const struct job_record *record)
{
    return read_overwritten(record, JOB_RECORD_CANCEL);
}

/* A coordinator on another host counts as gone when its sites would count it so. */
static double find_patience(struct job_record *record)
{
    struct error ignored;

    if (record->patience)
        return record->patience;
    json_t *saved = job_record_read(record, JOB_RECORD_JOB, &ignored);
    double lease = json_number_value(json_object_get(json_object_get(saved, "plan"), "lease"));
    json_decref(saved);
    return record->patience = MAX(lease, PATIENCE_MIN_SECONDS);
}

static bool has_old_coordinator(const struct job_record *record)
{
    struct flock range = {.l_type = F_RDLCK, .l_len = 1};
    int lock = open_part(record, "lock", O_RDONLY);

    if (lock < 0)
        return false;
    bool is_locked = fcntl(lock, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
    close(lock);
    return is_locked;
}

struct owner_status job_record_find_coordinator(struct job_record *record)
{
    struct owner_status status = owner_look(record->folder, find_patience(record));

    if (status.state == OWNER_NEVER)
        status.state = has_old_coordinator(record) ? OWNER_HERE : OWNER_GONE;
    return status;
}

int job_record_claim(struct job_record *record, struct error *err)
{
    if (job_record_find_coordinator(record).state != OWNER_GONE)
        return 0;
    int result = owner_claim(record->folder, find_patience(record), &record->claim, err);
    int marker = result > 0 ? open_part(record, CATCHING_UP, O_WRONLY | O_CREAT) : -1;
    if (marker >= 0)
        close(marker);
    return result;
}

void job_record_catch_up(struct job_record *record)
{
    remove_part(record, CATCHING_UP);
}

bool job_record_is_catching_up(const struct job_record *record)
{
    return has_part(record, CATCHING_UP);
}

void job_record_pass_claim(struct job_record *record, pid_t forked)
{
    owner_pass_to_child(record->claim, forked);
    if (forked)
        record->claim = nullptr;
}

void job_record_keep_claim(struct job_record *record)
{
    owner_start_heartbeat(record->claim);
    record->spare = open_part(record, SPARE, O_WRONLY | O_CREAT);
    record->spare_is_used = true;
}

void job_record_leave_claim(struct job_record *record)
{
    if (record->spare >= 0)
        close(record->spare);
    if (record->claim)
        job_record_catch_up(record);
    owner_release(record->claim);
    record->spare = -1;
    record->claim = nullptr;
}

/* After this process or its host was paused, check the disk: the heartbeat would be too late. */
bool job_record_is_taken_over(struct job_record *record)
{
    bool has_paused = time_now() > record->checked_at + OWNER_LATE_SECONDS;
    char successor[32];

    record->checked_at = time_now();
    if (!has_paused)
        return owner_is_replaced(record->claim);
    snprintf(successor, sizeof successor, "owner.%lu", owner_number(record->claim) + 1);
    return has_part(record, successor);
}

static int furnish(struct job_record *record, struct error *err)
{
    int claimed = owner_claim(record->folder, PATIENCE_MIN_SECONDS, &record->claim, err);

    if (claimed <= 0)
        return claimed < 0 ? -1 : error_set(err, "%s is another job's", record->folder);
    job_record_keep_claim(record);
    record->spare_is_used = false;
    if (record->spare < 0 || overwrite(record->spare, nullptr, SPARE_SIZE) < 0)
        return error_set(err, "cannot write in %s: %m", record->folder);
    return job_record_request_cancel(record, nullptr, err);
}

struct job_record *job_record_create(const char *id, struct error *err)
{
    struct job_record *record = name_record(id);

    if (folder_create(record->folder, S_IRWXU, err) == 0 && furnish(record, err) == 0)
        return record;
    file_remove_tree(record->folder);
    job_record_close(record);
    return nullptr;
}

struct job_record *job_record_open(const char *id, struct error *err)
{
    struct job_record *record = name_record(id);
    char *status = path_of(record, JOB_RECORD_STATUS);
    bool exists = plan_is_id(id) && access(status, F_OK) == 0;

    if (!exists && plan_is_id(id)) {
        file_refresh(status);
        exists = access(status, F_OK) == 0;
    }
    free(status);
    if (exists)
        return record;
    error_format(
        err,
        "there is no job %.40s on this host; gridstat lists yours, and \"gridstat --site\" "
        "those that a site has",
        id);
    job_record_close(record);
    return nullptr;
}

void job_record_close(struct job_record *record)
{
    if (!record)
        return;
    job_record_leave_claim(record);
    free(record->folder);
    free(record->id);
    free(record);
}

/* A coordinator stays a moment after it has published the result. */
static bool await_coordinator_gone(struct job_record *record)
{
    double give_up_at = time_monotonic() + OWNER_LATE_SECONDS;
    struct backoff backoff = BACKOFF_POLL(0.005, 0.1);

    while (job_record_find_coordinator(record).state != OWNER_GONE) {
        if (time_monotonic() > give_up_at)
            return false;
        backoff_sleep(&backoff);
    }
    return true;
}

int job_record_remove(struct job_record *record, struct error *err)
{
    if (!await_coordinator_gone(record))
        return error_set(err, "its record is in use; try again later");
    /* Under this name nobody takes it for a job, so nobody reads half a record. */
    char *aside = xasprintf("%s.removed", record->folder);
    int result = rename(record->folder, aside);
    if (result < 0)
        error_format(err, "cannot remove %s: %m", record->folder);
    else
        file_remove_tree(aside);
    free(aside);
    return result;
}

void job_record_note_read(const struct job_record *record)
{
    int marker = open_part(record, WAS_READ, O_WRONLY | O_CREAT);

    if (marker >= 0)
        close(marker);
}

bool job_record_was_read(const struct job_record *record)
{
    return has_part(record, WAS_READ);
}

void job_record_list(struct strv *ids)
{
    char *folder = path_in_state("jobs");
    struct strv names = {};

    file_refresh(folder);
    folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++)
        if (plan_is_id(names.items[i]))
            strv_add(ids, names.items[i]);
    strv_clear(&names);
    free(folder);
}

static json_t *read_file(const char *path, struct error *err)
{
    json_t *json = json_read_file(path, err);

    if (json_get_integer(json, "version") <= JOB_RECORD_VERSION)
        return json;
    error_format(err, "%s is of format %ld, and this gridrun reads up to %d; upgrade it", path,
                 json_get_integer(json, "version"), JOB_RECORD_VERSION);
    json_decref(json);
    return nullptr;
}

/* On NFS, a read fails if another host replaces the file meanwhile. */
json_t *job_record_read(const struct job_record *record, const char *name, struct error *err)
{
    char *path = path_of(record, name);
    json_t *json = nullptr;

    for (int tries = 0; !json && tries < READ_TRIES; tries++) {
        file_refresh(path);
        json = read_file(path, err);
    }
    free(path);
    return json;
}

bool job_record_status_is_final(const json_t *status)
{
    return json_get_string(status, "ended") && !json_get_flag(status, "incomplete");
}

json_t *job_record_read_status(const struct job_record *record, struct error *err)
{
    char *path = path_of(record, JOB_RECORD_STATUS);
    json_t *status = read_file(path, err);

    free(path);
    /* A final status never changes, so even a cached one is right. Most records are final. */
    if (job_record_status_is_final(status))
        return status;
    json_decref(status);
    /* Read the spare first, so a status that moves from it to status.json is not missed. */
    json_t *spare = read_overwritten(record, SPARE);
    status = job_record_read(record, JOB_RECORD_STATUS, err);
    if (!job_record_status_is_final(status))
        json_object_update(status, spare);
    json_decref(spare);
    return status;
}

/* NFS sends what was written when any descriptor of the file is closed. */
static int write_spare(struct job_record *record, const json_t *status)
{
    int result = overwrite(record->spare, status, SPARE_SIZE), twin = dup(record->spare);

    if (twin >= 0)
        close(twin);
    record->spare_is_used = status;
    return result;
}

int job_record_write_status(struct job_record *record, const json_t *status, struct error *err)
{
    if (job_record_write(record, JOB_RECORD_STATUS, status, err) < 0)
        return -1;
    if (job_record_status_is_final(status))
        remove_part(record, SPARE);
    else if (record->spare_is_used)
        write_spare(record, nullptr);
    return 0;
}

void job_record_write_spare(struct job_record *record, const json_t *status)
{
    static const char *const dispensable[] = {"earlier",  "subjobs", "notes",   "missing",
                                              "to_retry", "lost",    "warnings"};
    json_t *shorter = json_deep_copy(status);

    for (size_t i = 0; write_spare(record, shorter) < 0 && i < COUNT_OF(dispensable); i++)
        json_object_del(shorter, dispensable[i]);
    json_decref(shorter);
}

int job_record_write(const struct job_record *record, const char *name, const json_t *json,
                     struct error *err)
{
    char *path = path_of(record, name);
    int result = json_write_file(path, json, S_IRUSR | S_IWUSR, err);

    free(path);
    return result;
}

void job_record_sync(const struct job_record *record)
{
    static const char *const parts[] = {JOB_RECORD_JOB, JOB_RECORD_STATUS, "events", ".", ".."};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char *path = path_of(record, parts[i]);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0) {
            fsync(fd);
            close(fd);
        }
        free(path);
    }
}
