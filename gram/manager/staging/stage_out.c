#include "gram/manager/staging/stage_out.h"

#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/cleanup_plan.h"
#include "gass/transfer/file_stream.h"
#include "gass/transfer/fsync_batch.h"
#include "gram/backend/backend.h"
#include "gram/manager/staging/printed_files.h"
#include "gram/manager/staging/staged_paths.h"
#include "gram/spool/results.h"
#include "gram/spool/site_record.h"

#include <string.h>
#include <unistd.h>

struct stage_out {
    struct staged_files *staging;
    struct claims *claims;
    struct urls *stores;
    struct printed_files *printed;
    struct fsync_batch *flush; /* of the copies, whose originals will be removed */
    json_t *stored;
    struct snapshot_scan *scan; /* of the files in `stored`, taken before their upload */
    size_t pending;
    bool stores_started;
};

/* If the sub-job never ran, whatever lies at its outputs' paths is not a result. */
static bool is_result(const struct staged_file *file)
{
    const struct ranking *ranking = file->staging->job->ranking;

    if (!file->held || !ranking || !ranking->subjobs[file->job.subjob].included)
        return false;
    return file->job.role == FILE_OUTPUT
           || (file->job.far.place == PLACE_URL && !job_file_is_incoming(&file->job));
}

static void end_delivery(struct stage_out *stage_out, const struct staged_file *file,
                         const char *why)
{
    if (why)
        staged_files_fail_out(file->staging, "%s; the data is kept at the site, in %s", why,
                              file->held);
    stage_out->pending--;
    site_job_wake(file->staging->job);
}

static void copy_ended(void *context, enum delivery outcome, const char *why)
{
    const struct staged_file *file = context;

    if (outcome == DELIVERY_DONE)
        fsync_batch_add(file->delivery->flush, file->far);
    end_delivery(file->delivery, file,
                 outcome == DELIVERY_DONE || outcome == DELIVERY_OMITTED ? nullptr : why);
}

static void store_ended(void *context, size_t index, const char *why)
{
    struct stage_out *stage_out = context;

    end_delivery(stage_out, &stage_out->staging->files[index], why);
}

static void printing_ended(void *context, const struct staged_file *file, const char *why)
{
    end_delivery(context, file, why);
}

static void store_moving(void *)
{
}

static void start_copy(struct stage_out *stage_out, struct staged_file *file)
{
    const struct site_job *job = stage_out->staging->job;

    file->delivery = stage_out;
    file->copy = receiver_create(
        job->loop,
        &(struct destination){.path = file->far, .claims = stage_out->claims, .sender = "job"},
        copy_ended, file);
    receiver_copy(file->copy,
                  &(struct shipment){.path = file->held,
                                     .baseline.inputs = results_inputs(job->start.folder),
                                     .baseline.earlier = results_earlier(job->start.folder),
                                     .baseline.omits_inputs = !file->job.copies_input,
                                     .baseline.filter = file->filter,
                                     .sent = results_delivered()});
    stage_out->pending++;
}

static void deliver(struct stage_out *stage_out, size_t index)
{
    struct staged_files *staging = stage_out->staging;
    struct staged_file *file = &staging->files[index];

    file_refresh(file->held);
    if (access(file->held, F_OK) < 0) {
        /* A missing output is not worth reporting if the job has already failed. */
        if (!staged_files_job_is_failing(staging))
            staged_files_fail_out(staging, "cannot stage out %s: %m; have the job write it",
                                  file->path);
    } else if (file->job.stream) {
        printed_files_add(stage_out->printed, file);
        stage_out->pending++;
    } else if (file->job.far.place == PLACE_URL) {
        urls_add(stage_out->stores, index, file->far, file->held,
                 file->job.copies_input ? URL_STORE : URL_STORE_CHANGES);
        snapshot_list_tree(stage_out->stored, file->held, nullptr);
        stage_out->pending++;
    } else if (!file_is_same(file->held, file->far)) {
        start_copy(stage_out, file);
    }
}

struct stage_out *stage_out_create(struct staged_files *staging, struct spool *output)
{
    static const struct url_handlers handlers = {store_moving, store_ended};
    struct stage_out *stage_out = xcalloc(1, sizeof *stage_out);
    json_t *begun = json_object();

    stage_out->staging = staging;
    stage_out->stored = json_array();
    stage_out->claims = claims_create("outputs", "give each a place of its own");
    stage_out->flush = fsync_batch_create(staging->job->loop, staged_files_wake, staging);
    stage_out->printed = printed_files_create(staging->job, output, printing_ended, stage_out);
    stage_out->stores = urls_create(staging->job->loop, &handlers, stage_out);
    for (size_t i = 0; i < staging->count; i++) {
        const struct staged_file *file = &staging->files[i];
        if (!is_result(file) || (!file->far && !file->job.stream))
            continue;
        char *route =
            xasprintf("%s\n%d%s", file->held, file->job.stream, file->far ? file->far : "");
        if (!json_object_get(begun, route))
            deliver(stage_out, i);
        json_object_set_new_nocheck(begun, route, json_true());
        free(route);
    }
    json_decref(begun);
    stage_out->scan = snapshot_scan_start(staging->job->loop, results_delivered(),
                                          stage_out->stored, 0, staged_files_wake, staging);
    return stage_out;
}

bool stage_out_advance(struct stage_out *stage_out)
{
    const struct site_job *job = stage_out->staging->job;
    struct error err;

    /* Uploads wait until a local helper has gone, since the manager then kills all its children. */
    if (json_array_size(stage_out->stored) && !stage_out->stores_started
        && snapshot_scan_has_ended(stage_out->scan)
        && (stage_out->staging->nodes->are_released(stage_out->staging->context)
            || !backend_is_local(job->start.service->backend))) {
        stage_out->stores_started = true;
        staged_files_start_urls(stage_out->staging, stage_out->stores);
    }
    int flushed = stage_out->pending ? 0 : fsync_batch_advance(stage_out->flush, &err);
    if (flushed < 0)
        staged_files_fail_out(stage_out->staging,
                              "%s; the job's results are kept in its working directory", err.text);
    return flushed != 0;
}

static json_t *plan_tidying(const struct staged_files *staging)
{
    const struct site_job *job = staging->job;
    json_t *plan = site_subjobs_plan_tidying(staging->subjobs);

    for (size_t i = 0; i < staging->count; i++) {
        const struct staged_file *file = &staging->files[i];
        if (!file->held)
            continue;
        if (file->job.role == FILE_CLEAN_UP)
            cleanup_plan_remove(plan, file->held);
        else if (file->job.role == FILE_INPUT)
            cleanup_plan_input(plan, file->held);
        else if (is_result(file))
            cleanup_plan_output(plan, file->held);
    }
    if (staging->count) {
        char *held = xasprintf("%s/" RECORD_FILES_FOLDER, job->start.folder);
        cleanup_plan_remove(plan, held);
        free(held);
    }
    return plan;
}

static json_t *list_for_launcher(const struct staged_files *staging)
{
    json_t *paths = json_object();

    for (size_t i = 0; i < staging->count; i++)
        if (is_result(&staging->files[i]) && staging->files[i].job.far.place == PLACE_SUBMIT)
            json_set_bytes_at(paths, i, staging->files[i].held);
    return paths;
}

static json_t *list_filters(const struct staged_files *staging)
{
    json_t *filters = json_object();

    for (size_t i = 0; i < staging->count; i++) {
        char *position = xasprintf("%zu", i);
        if (staging->files[i].filter && is_result(&staging->files[i]))
            json_object_set(filters, position, staging->files[i].filter);
        free(position);
    }
    return filters;
}

json_t *stage_out_conclude(struct stage_out *stage_out)
{
    struct staged_files *staging = stage_out->staging;
    json_t *paths = list_for_launcher(staging), *filters = list_filters(staging),
           *offered = nullptr;
    json_t *plan = staging->has_failed_out ? nullptr : plan_tidying(staging);
    struct error err;

    if (!json_object_size(paths))
        results_tidy(staging->job->loop, staging->job->start.folder, plan, &staging->notes);
    else if (results_record(staging->job->start.folder, paths, filters, plan, &err) < 0)
        staged_files_fail_out(staging, "%s; the job's results are kept in its working directory",
                              err.text);
    else
        offered = json_incref(paths);
    json_decref(paths);
    json_decref(filters);
    json_decref(plan);
    return offered;
}

void stage_out_destroy(struct stage_out *stage_out)
{
    if (!stage_out)
        return;
    urls_destroy(stage_out->stores);
    printed_files_destroy(stage_out->printed);
    snapshot_scan_destroy(stage_out->scan);
    json_decref(stage_out->stored);
    fsync_batch_destroy(stage_out->flush);
    claims_destroy(stage_out->claims);
    free(stage_out);
}
