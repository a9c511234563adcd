#include "launcher/job_record.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "protocol/plan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Two bytes of the lock file. Such locks work across the hosts that share a home directory. */
enum { BYTE_CLAIMED, BYTE_CATCHING_UP, BYTE_COUNT };

static struct job_record *name_record(const char *id)
{
    struct job_record *record = xcalloc(1, sizeof *record);
    char *parent = path_in_state("jobs");

    *record = (struct job_record){xstrdup(id), path_join(parent, id), -1};
    free(parent);
    return record;
}

static char *path_of(const struct job_record *record, const char *name)
{
    return path_join(record->folder, name);
}

static int use_lock(struct job_record *record, int command, struct flock *range)
{
    if (record->lock < 0) {
        char *path = path_of(record, "lock");
        record->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
        free(path);
    }
    return fcntl(record->lock, command, range);
}

bool job_record_claim(struct job_record *record)
{
    return use_lock(record, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = BYTE_COUNT})
           == 0;
}

void job_record_catch_up(struct job_record *record)
{
    use_lock(record, F_OFD_SETLK,
             &(struct flock){.l_type = F_UNLCK, .l_start = BYTE_CATCHING_UP, .l_len = 1});
}

void job_record_leave_claim(struct job_record *record)
{
    if (record->lock >= 0)
        close(record->lock);
    record->lock = -1;
}

static bool is_locked(struct job_record *record, off_t byte)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    bool locked = use_lock(record, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;

    job_record_leave_claim(record);
    return locked;
}

bool job_record_is_catching_up(struct job_record *record)
{
    return is_locked(record, BYTE_CATCHING_UP);
}

bool job_record_is_claimed(struct job_record *record)
{
    return is_locked(record, BYTE_CLAIMED);
}

struct job_record *job_record_create(const char *id, struct error *err)
{
    struct job_record *record = name_record(id);

    if (folder_create(record->folder, S_IRWXU, err) == 0) {
        if (job_record_claim(record))
            return record;
        error_format(err, "cannot lock a file in %s: %m", record->folder);
    }
    error_format(err, "%s; set XDG_STATE_HOME to a place for job records", err->text);
    job_record_close(record);
    return NULL;
}

struct job_record *job_record_open(const char *id, struct error *err)
{
    struct job_record *record = name_record(id);
    char *status = path_of(record, JOB_RECORD_STATUS);
    bool exists = plan_is_id(id) && access(status, F_OK) == 0;

    free(status);
    if (exists)
        return record;
    error_format(err, "there is no job %.40s on this host; gridstat lists yours", id);
    job_record_close(record);
    return NULL;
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

void job_record_list(struct words *ids)
{
    char *folder = path_in_state("jobs");
    struct words names = {0};

    folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++)
        if (plan_is_id(names.items[i]))
            words_add(ids, names.items[i]);
    words_clear(&names);
    free(folder);
}

json_t *job_record_read(const struct job_record *record, const char *name, struct error *err)
{
    char *path = path_of(record, name);
    json_t *json = json_read_file(path, err);

    if (json_get_integer(json, "version") > JOB_RECORD_VERSION) {
        error_format(err, "%s is of format %ld, and this gridrun reads up to %d; upgrade it", path,
                     json_get_integer(json, "version"), JOB_RECORD_VERSION);
        json_decref(json);
        json = NULL;
    }
    free(path);
    return json;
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
