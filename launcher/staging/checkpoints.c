#include "launcher/staging/checkpoints.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/archive.h"
#include "gass/transfer/commit.h"
#include "gass/transfer/tree.h"
#include "launcher/staging/local_files.h"
#include "protocol/ranking.h"

#include <unistd.h>

/* A backup is a folder. It has the copy, unless there was nothing to copy; and once that is whole,
 * a snapshot of the original. */
struct backup {
    const struct job_file *file;
    json_t *filter;
    char *folder, *copy, *snapshot;
};

typedef int backup_visitor(struct run *run, const struct backup *backup, struct error *err);

static int visit_file(struct run *run, const struct job_file *file, backup_visitor *visit,
                      struct error *err)
{
    char *folder = job_file_backup(file, file->far.path, &run->plan);
    struct backup backup = {file, job_file_filter(file), folder, path_join(folder, "copy"),
                            path_join(folder, "snapshot")};
    int result = visit(run, &backup, err);

    json_decref(backup.filter);
    free(backup.snapshot);
    free(backup.copy);
    free(folder);
    return result;
}

/* A checkpoint that several sub-jobs name is visited for each. */
static int visit_all(struct run *run, backup_visitor *visit, struct error *err)
{
    int result = 0;

    for (unsigned site = 0; result == 0 && run->plan.grace && site < run->plan.site_count; site++) {
        size_t count;
        struct job_file *files = job_files_list(&run->plan, run->job->subjobs, site, &count);
        for (size_t i = 0; result == 0 && i < count; i++)
            if (files[i].is_checkpoint && files[i].role == FILE_OUTPUT)
                result = visit_file(run, &files[i], visit, err);
        free(files);
    }
    return result;
}

static struct snapshot *take_snapshot(const struct backup *backup)
{
    struct archive *archive = archive_open(
        backup->file->far.path, (struct baseline){.filter = backup->filter}, &(struct error){""});
    struct snapshot *snapshot = snapshot_create();

    while (archive && archive_scan(archive, &(struct error){""}) == 0)
        continue;
    if (archive && !archive_lacks_match(archive))
        snapshot_add_all(snapshot, archive_snapshot(archive));
    archive_destroy(archive);
    return snapshot;
}

static int back_up(struct run *run, const struct backup *backup, struct error *err)
{
    if (!local_file_may_be_in_place(run, backup->file) || access(backup->snapshot, F_OK) == 0)
        return 0;
    if (folder_create(backup->folder, ACCESSPERMS, err) < 0
        || tree_copy(backup->file->far.path, backup->filter, backup->copy, err) < 0)
        return error_prefix(err, "cannot keep a copy of the checkpoint");
    struct snapshot *snapshot = take_snapshot(backup);
    int result = snapshot_append(snapshot, backup->snapshot, err);
    snapshot_release(snapshot);
    return result;
}

int checkpoints_back_up(struct run *run, struct error *err)
{
    return run->job->dry_run ? 0 : visit_all(run, back_up, err);
}

static bool all_ranks_have_ended(const struct run *run)
{
    struct ranking *ranking = ranking_create(&run->plan, run->state->release);
    uint32_t rank = 0;

    while (rank < ranking->rank_count && run->state->exit_codes[rank] >= 0)
        rank++;
    bool have_ended = rank == ranking->rank_count;
    ranking_destroy(ranking);
    return have_ended;
}

/* A rank that fails may have failed to save, as on a full disk. */
const char *checkpoints_find_doubt(const struct run *run)
{
    const struct job_state *state = run->state;
    const struct failure *first = &state->first;

    for (unsigned site = 0; site < run->plan.site_count; site++)
        if (job_state_site_takes_part(state, site) && state->sites[site].ready
            && (state->sites[site].lost || !state->sites[site].done))
            return "a site was lost";
    if (!all_ranks_have_ended(run))
        return "some ranks were lost";
    if (state->unsaved)
        return state->unsaved;
    if (first->message && first->reason != REASON_TIMEOUT && first->reason != REASON_PREEMPTED
        && first->reason != REASON_CANCELLED && first->reason != REASON_STAGING)
        return "the job failed";
    return nullptr;
}

void checkpoints_report_aside(struct run *run, const char *path)
{
    struct error message;

    error_format(&message,
                 "the new checkpoint may be incomplete, since %s; it is set aside in %s, and "
                 "replaces nothing",
                 checkpoints_find_doubt(run), path);
    run_report_loss(run, CHECKPOINTS_KEY, message.text);
}

static bool has_changed(const struct backup *backup)
{
    struct snapshot *before = snapshot_load(backup->snapshot), *now = take_snapshot(backup);
    bool differs = snapshot_sum(before) != snapshot_sum(now);

    snapshot_release(now);
    snapshot_release(before);
    return differs;
}

static int restore(struct run *run, const struct backup *backup, struct error *err)
{
    const char *path = backup->file->far.path;
    char *aside = job_file_aside(backup->file, path);
    int moved = tree_set_aside(path, backup->filter, aside, err);
    enum commit_result result = access(backup->copy, F_OK) == 0 ? COMMIT_MORE : COMMIT_DONE;
    struct commit *commit = commit_create(backup->copy, path, nullptr, nullptr);

    if (moved == 0 && access(aside, F_OK) == 0)
        checkpoints_report_aside(run, aside);
    while (moved == 0 && result == COMMIT_MORE)
        result = commit_step(commit, err);
    commit_destroy(commit);
    free(aside);
    if (moved < 0 || result != COMMIT_DONE)
        return error_set(err, "%s; the last complete checkpoint is %s", err->text, backup->copy);
    return 0;
}

static int settle(struct run *run, const struct backup *backup, struct error *err)
{
    if (access(backup->snapshot, F_OK) == 0 && checkpoints_find_doubt(run) && has_changed(backup)
        && restore(run, backup, err) < 0)
        return -1;
    file_remove_tree(backup->folder);
    return 0;
}

int checkpoints_settle(struct run *run, struct error *err)
{
    return visit_all(run, settle, err);
}
