#include "gram/spool/spool_gc.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "gram/spool/claim.h"
#include "gram/spool/site_record.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A job's folder is made a moment before it is claimed for its manager. */
enum { SETTLING_SECONDS = 2 };
enum { TIDY_EVERY_SECONDS = 3600 };
static const char stamp_name[] = "tidied";

struct tidying {
    double keep, keep_unfetched;
    time_t now; /* by the clock that dates the files, which on NFS is the server's */
};

static bool is_collected(const char *folder)
{
    char *path = path_join(folder, RECORD_FILE);
    struct stat status;
    struct error ignored;
    json_t *record = file_lstat_fresh(path, &status) == 0 && S_ISREG(status.st_mode)
                         ? json_read_file(path, &ignored)
                         : nullptr;
    bool collected = json_get_flag(record, "collected");

    json_decref(record);
    free(path);
    return collected;
}

/* The folder changes whenever the record is replaced, and when a manager comes or leaves. */
static double age_of(const char *folder, const struct tidying *tidying)
{
    struct stat status;

    return file_lstat_fresh(folder, &status) == 0 && S_ISDIR(status.st_mode)
               ? (double)(tidying->now - status.st_mtime)
               : 0;
}

/* A manager that was killed may have left the job's proxy in the run folder. Removing that marks
 * the time at which the job was found dead. */
static void tidy_job(const char *folder, const struct tidying *tidying)
{
    double age = age_of(folder, tidying);

    if (age < SETTLING_SECONDS)
        return;
    char *run_folder = path_join(folder, RECORD_RUN_FOLDER);
    struct stat status;
    bool has_run_folder = file_lstat_fresh(run_folder, &status) == 0;
    bool is_due = age > tidying->keep && (age > tidying->keep_unfetched || is_collected(folder));
    struct owner *owner = nullptr;
    struct error ignored;
    /* If the spool is too full for a claim, no manager can come either. */
    if ((has_run_folder || is_due) && claim_take(folder, &owner, &ignored) != 0) {
        file_remove_tree(has_run_folder ? run_folder : folder);
        owner_release(owner);
    }
    free(run_folder);
}

/* Make the stamp file anew. Returns the time that the file system gave it, or 0. */
static time_t renew_stamp(const char *folder)
{
    char *path = path_join(folder, stamp_name);
    struct stat status = {};

    unlink(path);
    mknod(path, S_IFREG | S_IRUSR, 0);
    file_lstat_fresh(path, &status);
    free(path);
    return status.st_mtime;
}

/* A stamp from a clock that is far ahead must not put off the cleanup for good. */
bool spool_gc_is_due(const char *folder)
{
    char *path = path_join(folder, stamp_name);
    struct stat status;
    bool due = file_stat_fresh(path, &status) < 0
               || labs(time(nullptr) - status.st_mtime) > TIDY_EVERY_SECONDS;

    free(path);
    return due;
}

void spool_gc_run(const char *folder, double keep, double keep_unfetched)
{
    char *parent = path_join(folder, "jobs");
    struct strv jobs = {};
    const struct tidying tidying = {keep, keep_unfetched, renew_stamp(folder)};

    folder_list(parent, &jobs);
    for (size_t i = 0; i < jobs.count; i++) {
        char *job = path_join(parent, jobs.items[i]);
        tidy_job(job, &tidying);
        free(job);
    }
    strv_clear(&jobs);
    free(parent);
}
