#include "gram/tidy.h"

#include "common/file.h"
#include "common/json.h"
#include "common/units.h"
#include "gram/record.h"
#include "protocol/journal.h"

#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A job's folder is made a moment before its journal is locked for its manager. */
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

/* The folder changes whenever the record is replaced, and when a manager comes or leaves. */
static double age_of(const char *folder)
{
    struct stat status;

    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode)
               ? time_now() - (double)status.st_mtime
               : 0;
}

/* A manager that was killed may have left the job's proxy in the run folder. Removing that marks
 * the time at which the job was found dead. */
static void tidy_unmanaged_job(const char *folder, double keep, double keep_unfetched)
{
    char *run_folder = path_join(folder, RECORD_RUN_FOLDER);

    file_remove_tree(run_folder);
    free(run_folder);
    double age = age_of(folder);
    if (age > keep && (age > keep_unfetched || is_collected(folder)))
        file_remove_tree(folder);
}

static void tidy_job(const char *folder, double keep, double keep_unfetched)
{
    struct error ignored;
    int journal = age_of(folder) < SETTLING_SECONDS ? -1 : journal_open(folder, &ignored);

    if (journal < 0)
        return;
    if (flock(journal, LOCK_EX | LOCK_NB) == 0)
        tidy_unmanaged_job(folder, keep, keep_unfetched);
    close(journal);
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
