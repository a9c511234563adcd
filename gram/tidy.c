#include "gram/tidy.h"

#include "common/file.h"
#include "common/json.h"
#include "common/local_socket.h"
#include "common/memory.h"
#include "common/units.h"
#include "gram/record.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A job's folder is made a moment before its manager's socket. */
enum { SETTLING_SECONDS = 2 };

static bool is_collected(const char *folder)
{
    char *path = path_join(folder, RECORD_FILE);
    struct stat status;
    struct error ignored;
    json_t *record = lstat(path, &status) == 0 && S_ISREG(status.st_mode)
                         ? json_read_file(path, &ignored)
                         : NULL;
    bool collected = json_get_flag(record, "collected");

    json_decref(record);
    free(path);
    return collected;
}

/* The folder changes whenever the record is replaced, and for the last time when the manager
 * leaves. A manager that was killed leaves its socket, and perhaps the job's proxy: removing those
 * marks the time at which the job was found dead. */
static void tidy_job(const char *folder, double keep, double keep_unfetched)
{
    static const char *const remains[] = {RECORD_API_SOCKET, RECORD_RUN_FOLDER};
    struct stat status;

    if (lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode)
        || time_now() - (double)status.st_mtime < SETTLING_SECONDS
        || local_socket_is_bound(folder, RECORD_API_SOCKET))
        return;
    for (size_t i = 0; i < COUNT_OF(remains); i++) {
        char *path = path_join(folder, remains[i]);
        file_remove_tree(path);
        free(path);
    }
    double age = lstat(folder, &status) == 0 ? time_now() - (double)status.st_mtime : 0;
    if (age > keep && (age > keep_unfetched || is_collected(folder)))
        file_remove_tree(folder);
}

void tidy_jobs(const char *folder, double keep, double keep_unfetched)
{
    char *parent = path_join(folder, "jobs");
    struct words jobs = {0};

    folder_list(parent, &jobs);
    for (size_t i = 0; i < jobs.count; i++) {
        char *job = path_join(parent, jobs.items[i]);
        tidy_job(job, keep, keep_unfetched);
        free(job);
    }
    words_clear(&jobs);
    free(parent);
}
