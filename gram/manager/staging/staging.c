#include "gram/manager/staging/staging.h"

#include "common/util/file.h"
#include "common/util/memory.h"
#include "gass/transfer/file_stream.h"
#include "gass/transfer/tree.h"
#include "gram/manager/staging/node_outputs.h"
#include "gram/manager/staging/redirects.h"
#include "gram/manager/staging/stage_in.h"
#include "gram/manager/staging/stage_out.h"
#include "gram/manager/staging/staged_paths.h"
#include "gram/monitor_client.h"
#include "gram/spool/results.h"
#include "gram/spool/site_record.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct staging {
    struct staged_files list; /* first, so that either serves as a callback's context */
    struct spool *output;
    json_t *mpis; /* its keys say what the nodes' programs would use */
    bool has_set_modes;
    bool knows_inputs; /* they have arrived, and are in the snapshot */

    struct stage_in *stage_in;
    struct node_outputs *node_outputs;
    struct redirects *redirects;
    struct stage_out *stage_out;
    struct urls *fetches;
    struct snapshot_scan *scan; /* for inputs: once they have arrived, and again at the end */
    struct snapshot_scan *earlier_scan;
};

static void copy_ended(void *context, enum delivery outcome, const char *why)
{
    staged_files_settle(context, outcome == DELIVERY_DONE ? nullptr : why);
}

/* In a folder that outlasts an attempt, the ranks must not find what the last one left half
 * written. If the launcher's backup is here, this is the user's own folder, which it has mended. */
static int clear_checkpoint(const struct staged_file *file, struct error *err)
{
    const struct plan *plan = file->staging->job->plan;
    struct stat status;

    if (!plan->discards_checkpoint || !file->job.is_checkpoint || file->job.role != FILE_INPUT
        || !file->held)
        return 0;
    char *backup = job_file_backup(&file->job, file->held, plan);
    char *aside = job_file_aside(&file->job, file->held);
    file_refresh(backup);
    int result = file_lstat_fresh(backup, &status) == 0
                     ? 0
                     : tree_set_aside(file->held, file->filter, aside, err);
    free(aside);
    free(backup);
    return result;
}

static void begin_file(struct staged_file *file)
{
    struct staged_files *staging = file->staging;
    struct error err;

    if (staged_paths_choose(file, &err) < 0 || clear_checkpoint(file, &err) < 0)
        staged_files_refuse(file, err.text);
    file->settled = !file->held || !job_file_is_incoming(&file->job)
                    || (file->job.role == FILE_SOFTWARE && strcmp(file->held, file->path) == 0);
    if (!file->settled)
        staging->unsettled++;
    if (file->settled || file->job.far.place != PLACE_SITE)
        return;
    if (file_is_same(file->far, file->held)) {
        staged_files_settle(file, nullptr);
        return;
    }
    file->copy = receiver_create(staging->job->loop,
                                 &(struct destination){.path = file->held,
                                                       .stamp = staging->stamp,
                                                       .claims = staging->claims,
                                                       .sender = "an input"},
                                 copy_ended, file);
    receiver_copy(file->copy,
                  &(struct shipment){.path = file->far, .baseline.filter = file->filter});
}

struct staging *staging_create(struct site_job *job, struct site_subjobs *subjobs,
                               const struct job_proxy *proxy, struct spool *output,
                               const struct staging_handlers *handlers, void *context)
{
    struct staging *staging = xcalloc(1, sizeof *staging);
    struct job_file *list =
        job_files_list(job->plan, job->start.submission->subjobs, job->site, &staging->list.count);

    staging->output = output;
    staging->list.job = job;
    staging->list.subjobs = subjobs;
    staging->list.proxy = proxy;
    staging->list.nodes = handlers;
    staging->list.context = context;
    /* Far enough back that no write by the job gets the same time, however coarse the clock. */
    staging->list.stamp = (time(nullptr) - 2) & ~(time_t)1;
    staging->list.claims = claims_create("inputs", "give one another name");
    /* The job may work in the very folder that its inputs come from. */
    claims_spare_equal(staging->list.claims, results_inputs(job->start.folder));
    staging->mpis = json_object();
    staging->list.files = xcalloc(staging->list.count, sizeof *staging->list.files);
    for (size_t i = 0; i < staging->list.count; i++) {
        staging->list.files[i] = (struct staged_file){
            .staging = &staging->list, .job = list[i], .filter = job_file_filter(&list[i])};
        begin_file(&staging->list.files[i]);
    }
    free(list);
    staging->stage_in = stage_in_create(&staging->list);
    staging->node_outputs = node_outputs_create(&staging->list);
    staging->redirects = redirects_create(&staging->list);
    return staging;
}

static void fetch_moving(void *context)
{
    stage_in_say_busy(((struct staging *)context)->stage_in);
}

static void fetch_ended(void *context, size_t index, const char *why)
{
    staged_files_settle(&((struct staging *)context)->list.files[index], why);
}

static void start_fetches(struct staging *staging)
{
    static const struct url_handlers handlers = {fetch_moving, fetch_ended};

    staging->fetches = urls_create(staging->list.job->loop, &handlers, staging);
    for (size_t i = 0; i < staging->list.count; i++)
        if (!staging->list.files[i].settled && staging->list.files[i].job.far.place == PLACE_URL)
            urls_add(staging->fetches, i, staging->list.files[i].far, staging->list.files[i].held,
                     URL_FETCH);
    staged_files_start_urls(&staging->list, staging->fetches);
}

/* Add to the inputs' snapshot whatever bears this job's stamp under the wanted files. Call until it
 * returns true. */
static bool note_inputs(struct staging *staging, bool (*is_wanted)(const struct staged_file *))
{
    const char *folder = staging->list.job->start.folder;
    json_t *trees = json_array();
    struct error err;

    for (size_t i = 0; !staging->scan && i < staging->list.count; i++)
        if (staging->list.files[i].held && is_wanted(&staging->list.files[i]))
            snapshot_list_tree(trees, staging->list.files[i].held, staging->list.files[i].filter);
    if (json_array_size(trees))
        staging->scan = snapshot_scan_start(staging->list.job->loop, results_inputs(folder), trees,
                                            staging->list.stamp, staged_files_wake, staging);
    json_decref(trees);
    if (staging->scan && !snapshot_scan_has_ended(staging->scan))
        return false;
    /* If this fails, a later process takes the inputs for results, which loses nothing. */
    if ((staging->scan || staging->earlier_scan) && results_save_baseline(folder, &err) < 0)
        monitor_log("job %s: %s", staging->list.job->name.text, err.text);
    return true;
}

/* A folder that is not the job's own may hold what earlier jobs left. */
static bool note_earlier_files(struct staging *staging)
{
    const struct site_job *job = staging->list.job;
    json_t *trees = json_array();

    for (size_t i = 0; !staging->earlier_scan && i < staging->list.count; i++) {
        const struct staged_file *file = &staging->list.files[i];
        if (file->job.role == FILE_OUTPUT && file->held
            && !site_subjobs_owns(staging->list.subjobs, file->held))
            snapshot_list_tree(trees, file->held, file->filter);
    }
    if (json_array_size(trees))
        staging->earlier_scan = snapshot_scan_start(job->loop, results_earlier(job->start.folder),
                                                    trees, 0, staged_files_wake, staging);
    json_decref(trees);
    return !staging->earlier_scan || snapshot_scan_has_ended(staging->earlier_scan);
}

static bool is_input(const struct staged_file *file)
{
    return file->job.role == FILE_INPUT;
}

bool staging_bring_in(struct staging *staging)
{
    if (staging->list.unsettled && !staging->fetches && !job_proxy_is_awaited(staging->list.proxy))
        start_fetches(staging);
    if (staging->list.unsettled)
        return false;
    if (!staging->has_set_modes)
        staged_paths_make_executable(&staging->list);
    staging->has_set_modes = true;
    if (!note_earlier_files(staging) || !note_inputs(staging, is_input))
        return false;
    staging->knows_inputs = true;
    staged_paths_mark(&staging->list);
    return true;
}

void staging_check_in(struct staging *staging, struct event_ready *ready)
{
    staged_paths_unmark(&staging->list);
    node_outputs_begin(staging->node_outputs);
    if (staging->list.job->start.submission->dry_run)
        ready->mpis = staging->mpis;
}

static void stop_bringing_in(struct staging *staging)
{
    stage_in_destroy(staging->stage_in);
    urls_destroy(staging->fetches);
    staging->stage_in = nullptr;
    staging->fetches = nullptr;
    snapshot_scan_destroy(staging->scan);
    snapshot_scan_destroy(staging->earlier_scan);
    staging->scan = staging->earlier_scan = nullptr;
    for (size_t i = 0; i < staging->list.count; i++) {
        receiver_destroy(staging->list.files[i].copy);
        staging->list.files[i].copy = nullptr;
    }
    staged_paths_unmark(&staging->list);
}

/* True for a file that may hold inputs which the snapshot lacks: an input, if the job was stopped
 * during staging; or an output that nodes sent to a separate place on the head, where there were no
 * inputs to compare it with. */
static bool may_hold_unknown_inputs(const struct staged_file *file)
{
    if (!((const struct staging *)file->staging)->knows_inputs)
        return is_input(file);
    return file->job.role == FILE_OUTPUT && strcmp(file->held, file->path) != 0;
}

bool staging_wind_up(struct staging *staging)
{
    if (staging->stage_in) {
        stop_bringing_in(staging);
        redirects_flush(staging->redirects, staging->output);
        node_outputs_end(staging->node_outputs);
    }
    if (!staging->stage_out && note_inputs(staging, may_hold_unknown_inputs))
        staging->stage_out = stage_out_create(&staging->list, staging->output);
    return staging->stage_out && stage_out_advance(staging->stage_out);
}

void staging_conclude(struct staging *staging, struct event_done *done)
{
    done->results = stage_out_conclude(staging->stage_out);
    strv_add_all(&done->notes, staging->list.notes.items);
}

void staging_review(struct staging *staging)
{
    if (staging)
        node_outputs_review(staging->node_outputs);
}

bool staging_describe(const struct staging *staging, size_t subjob, bool has_first_rank,
                      struct node_program *program)
{
    const struct node_program *finished = site_subjobs_get(staging->list.subjobs, subjob);

    if (!finished)
        return false;
    *program = *finished;
    if (!has_first_rank)
        program->input = nullptr;
    for (size_t i = 0; i < staging->list.count; i++) {
        const struct staged_file *file = &staging->list.files[i];
        if (file->job.subjob == subjob && file->path
            && (has_first_rank || file->job.role != FILE_STDIN))
            *ARRAY_APPEND(program->files, program->file_count) = (struct node_file){
                i, file->job.role, file->path, file->marker, file->filter, file->job.is_checkpoint};
    }
    return true;
}

time_t staging_stamp(const struct staging *staging)
{
    return staging->list.stamp;
}

void staging_hear_ready(struct staging *staging, size_t node, const struct node_ready *message)
{
    for (size_t i = 0; i < message->mpis.count; i++)
        json_object_set_new(staging->mpis, message->mpis.items[i], json_true());
    node_outputs_expect(staging->node_outputs, node, message);
}

void staging_add_note(struct staging *staging, const char *node, const char *text)
{
    strv_take(&staging->list.notes, xasprintf("node %s: %s", node, text));
}

bool staging_has_node(const struct staging *staging, size_t node)
{
    return node_outputs_has_node(staging->node_outputs, node);
}

void staging_divert_output(struct staging *staging, struct evbuffer *records)
{
    redirects_divert(staging->redirects, records);
}

void staging_serve_owner(struct staging *staging, struct channel *stream, const char *path)
{
    if (staging && staging->stage_in)
        stage_in_serve(staging->stage_in, stream, path);
    else
        rest_refuse(stream, 410, "the job has ended");
}

static void send_to_node(void *context, const struct rest_request *request)
{
    const struct staging *staging = context;
    uint64_t index = rest_query_number(request->stream, "file");

    if (index >= staging->list.count || !staging->list.files[index].held) {
        rest_refuse(request->stream, 404, "the job has no such file");
        return;
    }
    rest_accept(request->stream);
    file_stream_send(request->stream,
                     &(struct shipment){.path = staging->list.files[index].held,
                                        .baseline.filter = staging->list.files[index].filter});
}

static void send_library(void *context, const struct rest_request *request)
{
    const struct staging *staging = context;
    struct library_request which;
    struct error err;

    if (DECODE(library_request, request->body, &which, &err) < 0)
        rest_refuse(request->stream, 400, "%s", err.text);
    else if (staging->stage_in)
        stage_in_send_library(staging->stage_in, request->stream, &which);
    else
        rest_refuse(request->stream, 410, "the job has ended");
    CLEAR(library_request, &which);
}

static void receive_from_node(void *context, const struct rest_request *request)
{
    node_outputs_receive(((struct staging *)context)->node_outputs, request->stream);
}

static void await_other_nodes(void *context, const struct rest_request *request)
{
    node_outputs_hold(((struct staging *)context)->node_outputs, request->stream);
}

void staging_serve_helper(struct staging *staging, struct channel *stream, const char *path)
{
    static const struct rest_route routes[] = {
        {"GET", "", false, send_to_node},
        {"POST", "/library", true, send_library},
        {"PUT", "", false, receive_from_node},
        {"GET", "/turn", false, await_other_nodes},
        {},
    };

    rest_dispatch(stream, path, routes, staging);
}

void staging_destroy(struct staging *staging)
{
    if (!staging)
        return;
    stop_bringing_in(staging);
    stage_out_destroy(staging->stage_out);
    redirects_destroy(staging->redirects);
    node_outputs_destroy(staging->node_outputs);
    for (size_t i = 0; i < staging->list.count; i++) {
        json_decref(staging->list.files[i].filter);
        free(staging->list.files[i].far);
        free(staging->list.files[i].path);
        free(staging->list.files[i].held);
    }
    claims_destroy(staging->list.claims);
    strv_clear(&staging->list.notes);
    json_decref(staging->mpis);
    free(staging->list.files);
    free(staging);
}
