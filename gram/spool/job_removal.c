#include "gram/spool/job_removal.h"

#include "common/util/backoff.h"
#include "common/util/file.h"
#include "common/util/job_name.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gass/cache/cache.h"
#include "gass/cleanup_plan.h"
#include "gass/transfer/archive.h"
#include "gram/spool/claim.h"
#include "gram/spool/results.h"
#include "gram/spool/site_record.h"
#include "protocol/removal.h"

#include <errno.h>
#include <fts.h>
#include <unistd.h>

/* A manager leaves a moment after its last client. */
static const double LEAVING_SECONDS = 3;

struct survey {
    char *spool_folder;
    char *workdir;         /* its real path; nullptr if there is none to remove */
    struct snapshot *safe; /* the files that have a copy elsewhere, or hold no data */
    struct removal_answer answer;
};

/* The real path of `path`, to free, if that is a folder such as a site makes for the job `name`. */
static char *find_own_folder(const char *path, const char *name)
{
    struct stat status;

    if (!path || path[0] != '/' || strcmp(basename(path), name) != 0 || !strchr(name, '.'))
        return nullptr;
    file_refresh(path);
    if (file_lstat_fresh(path, &status) < 0 || !S_ISDIR(status.st_mode)
        || status.st_uid != geteuid())
        return nullptr;
    return realpath(path, nullptr);
}

/* List the files as for gridfetch. If they give the same fingerprint, exactly these arrived. */
static void honour_receipt(struct survey *survey, const struct receipt *receipt)
{
    json_t *filter = nullptr;
    char *path = results_locate(receipt->folder, receipt->path, true, &filter);
    struct baseline baseline = {.inputs = results_load_inputs(survey->spool_folder),
                                .filter = filter};
    struct error ignored;
    struct archive *archive = archive_open(path, baseline, &ignored);
    int scanned = archive ? 0 : -1;

    while (scanned == 0)
        scanned = archive_scan(archive, &ignored);
    if (scanned > 0 && archive_fingerprint(archive) == strtoull(receipt->fingerprint, nullptr, 16))
        snapshot_add_all(survey->safe, archive_snapshot(archive));
    archive_destroy(archive);
    snapshot_release(baseline.inputs);
    json_decref(filter);
    free(path);
}

static bool holds_data(const char *path, const struct stat *status)
{
    struct stat behind;

    return S_ISREG(status->st_mode)
           || (S_ISLNK(status->st_mode) && file_stat_fresh(path, &behind) == 0);
}

static void note_unfetched(struct survey *survey, const char *path)
{
    if (survey->answer.unfetched++ == 0)
        survey->answer.example = xstrdup(path);
}

static void survey_entry(struct survey *survey, const FTSENT *entry)
{
    const char *path = entry->fts_path;
    struct stat status;
    /* What cannot be seen may be a result. */
    bool is_seen = entry->fts_info != FTS_DNR && file_lstat_fresh(path, &status) == 0;

    if (is_seen && !holds_data(path, &status))
        snapshot_add(survey->safe, path, &status);
    else if (!is_seen || !snapshot_has(survey->safe, path, &status))
        note_unfetched(survey, path);
}

static void survey_tree(struct survey *survey, char *top)
{
    FTS *walk =
        fts_open((char *[]){top, nullptr}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, nullptr);

    if (!walk) {
        note_unfetched(survey, top);
        return;
    }
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info != FTS_DP)
            survey_entry(survey, entry);
    fts_close(walk);
}

static void take_survey(struct survey *survey, const struct removal *removal, const char *name)
{
    char *held = path_join(survey->spool_folder, RECORD_FILES_FOLDER);

    survey->safe = results_load_inputs(survey->spool_folder);
    survey->workdir = find_own_folder(removal->folder, name);
    survey->answer.has_folder = survey->workdir != nullptr;
    for (size_t i = 0; survey->workdir && i < removal->receipt_count; i++)
        honour_receipt(survey, &removal->receipts[i]);
    if (survey->workdir)
        survey_tree(survey, survey->workdir);
    file_refresh(held);
    replace_text(&held, realpath(held, nullptr));
    if (held)
        survey_tree(survey, held);
    free(held);
}

static int check_gone(const char *path, struct error *err)
{
    struct stat status;

    if (file_lstat_fresh(path, &status) < 0 && errno == ENOENT)
        return 0;
    return error_set(err, "cannot remove all of %s; see what is in it", path);
}

/* Unless forced, each file is checked again as it goes, in case something still writes there. */
static int remove_workdir(const struct survey *survey, bool force, struct error *err)
{
    json_t *plan = cleanup_plan_create(survey->workdir);

    if (force)
        cleanup_plan_remove(plan, survey->workdir);
    cleanup_plan_output(plan, survey->workdir);
    cleanup_plan_carry_out(plan, survey->safe);
    json_decref(plan);
    return check_gone(survey->workdir, err);
}

static int remove_folders(const struct survey *survey, bool force, struct error *err)
{
    if (survey->workdir && remove_workdir(survey, force, err) < 0)
        return -1;
    file_remove_tree(survey->spool_folder);
    return 0;
}

/* A manager may have been killed while it removed a folder that held nothing of value. */
static void remove_discarded(const char *folder, const char *name)
{
    char *path = xasprintf("%s" CLEANUP_DISCARDED_SUFFIX, folder ? folder : "");
    char *discarded_name = xasprintf("%s" CLEANUP_DISCARDED_SUFFIX, name);
    char *found = find_own_folder(path, discarded_name);

    if (found)
        file_remove_tree(found);
    free(found);
    free(discarded_name);
    free(path);
}

/* If the spool is too full for a claim, no manager can come either. */
static bool claim_soon(const char *folder, struct owner **owner)
{
    double give_up_at = time_monotonic() + LEAVING_SECONDS;
    struct backoff backoff = BACKOFF_POLL(0.005, 0.1);
    struct error ignored;

    while (claim_take(folder, owner, &ignored) == 0) {
        if (time_monotonic() > give_up_at)
            return false;
        backoff_sleep(&backoff);
    }
    return true;
}

static bool is_there(const char *folder)
{
    struct stat status;

    file_refresh(folder);
    return file_lstat_fresh(folder, &status) == 0 || errno != ENOENT;
}

/* Returns the status of the answer. The site may have dropped its record long ago. */
static int carry_out(const struct login *login, const char *name, const struct removal *removal,
                     struct survey *survey, struct error *err)
{
    struct owner *owner = nullptr;
    bool has_record = is_there(survey->spool_folder);
    json_t *record = has_record ? record_read(survey->spool_folder, login->subject, err) : nullptr;
    bool is_callers = record != nullptr;
    int status = 200;

    json_decref(record);
    if (has_record && !is_callers)
        return 404;
    if (has_record && !removal->dry_run && !claim_soon(survey->spool_folder, &owner)) {
        error_format(err, "the job is still in use there; try again later");
        return REMOVAL_BUSY;
    }
    if (!removal->dry_run)
        remove_discarded(removal->folder, name);
    take_survey(survey, removal, name);
    if (!removal->dry_run && (removal->force || !survey->answer.unfetched)
        && remove_folders(survey, removal->force, err) < 0)
        status = 500;
    owner_release(owner);
    return status;
}

void job_removal_serve(const struct login *login, const struct rest_request *request)
{
    struct error err = {"that is not a job's name"};
    struct removal removal;

    if (!job_name_is_valid(request->part) || DECODE(removal, request->body, &removal, &err) < 0) {
        rest_refuse(request->stream, 400, "%s", err.text);
        return;
    }
    struct survey survey = {.spool_folder = login_job_folder(login, request->part)};
    int status = carry_out(login, request->part, &removal, &survey, &err);
    if (status == 200)
        rest_answer(request->stream, status, ENCODE(removal_answer, &survey.answer));
    else
        rest_refuse(request->stream, status, "%s", err.text);
    CLEAR(removal_answer, &survey.answer);
    CLEAR(removal, &removal);
    snapshot_release(survey.safe);
    free(survey.workdir);
    free(survey.spool_folder);
}

void job_removal_serve_cache(const struct login *login, struct channel *stream)
{
    char *folder = login_cache_folder(login);
    uint64_t size = cache_trim(folder, rest_query_number(stream, "dry_run") ? UINT64_MAX : 0);

    rest_answer(stream, 200, json_pack("{sI}", "bytes", (json_int_t)size));
    free(folder);
}
