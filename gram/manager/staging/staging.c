#include "gram/manager/staging/staging.h"

#include "common/file.h"
#include "common/json.h"
#include "common/memory.h"
#include "gass/courier.h"
#include "gram/manager/job_proxy.h"
#include "gram/manager/nodes/backend_driver.h"
#include "gram/manager/nodes/nodes.h"
#include "gram/manager/staging/node_outputs.h"
#include "gram/manager/staging/redirects.h"
#include "gram/manager/staging/site_subjobs.h"
#include "gram/manager/staging/stage_in.h"
#include "gram/manager/staging/stage_out.h"
#include "gram/manager/staging/staged_paths.h"
#include "gram/monitor_client.h"
#include "gram/node_protocol.h"
#include "gram/record.h"
#include "gram/results.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void staging_refuse(const struct staged_file *file, const char *why)
{
    struct manager *manager = file->staging->manager;

    if (manager->plan->subjobs[file->job.subjob].start == START_LOOSE_BARRIER)
        manager_refuse_subjob(manager, file->job.subjob, EXIT_GRIDRUN, why);
    else
        manager_fail(manager, REASON_STAGING, EXIT_GRIDRUN, "%s", why);
}

void staging_settle(struct staged_file *file, const char *why)
{
    if (file->settled)
        return;
    file->settled = true;
    file->staging->unsettled--;
    if (why)
        staging_refuse(file, why);
    else if (file->job.role == FILE_PROGRAM)
        chmod(file->held, S_IRWXU);
    manager_wake(file->staging->manager);
}

void staging_fail_out(struct staging *staging, const char *format, ...)
{
    struct manager *manager = staging->manager;
    struct error why;

    error_format_rest(&why, format);
    /* Only the job's first failure is shown as such. */
    if (staging->has_failed_out || manager->state->first.message
        || driver_is_inquiring(manager->driver)) {
        json_array_append_new(staging->notes, json_text(why.text));
    } else {
        json_t *event = event_failure(REASON_STAGING, EXIT_GRIDRUN, "site %s: %s",
                                      manager->config->name, why.text);
        json_object_set_new(event, "gentle", json_true());
        manager_emit(manager, event);
    }
    staging->has_failed_out = true;
}

void staging_start_urls(const struct staging *staging, struct urls *urls)
{
    const struct agent_config *config = staging->manager->config;
    char *inputs = path_join(staging->manager->start.folder, RECORD_INPUTS_FILE);
    struct words environment = {0};

    words_add_all(&environment, environ);
    for (size_t i = 0; i < config->environment.count; i++)
        words_put(&environment, config->environment.items[i]);
    urls_start(urls, &(struct url_settings){job_proxy_text(staging->manager->proxy), config->trust,
                                            staging->stamp, environment.items, inputs});
    free(inputs);
    words_clear(&environment);
}

static void copy_ended(void *context, enum delivery outcome, const char *why)
{
    staging_settle(context, outcome == DELIVERY_DONE ? NULL : why);
}

static void begin_file(struct staged_file *file)
{
    struct staging *staging = file->staging;
    struct error err;

    if (staged_paths_choose(file, &err) < 0)
        staging_refuse(file, err.text);
    file->settled = !file->held || !job_file_is_incoming(&file->job);
    staging->unsettled += !file->settled;
    if (file->settled || file->job.far.place != PLACE_SITE)
        return;
    if (file_is_same(file->far, file->held)) {
        staging_settle(file, NULL);
        return;
    }
    file->copy = receiver_create(staging->manager->loop,
                                 &(struct destination){.path = file->held,
                                                       .stamp = staging->stamp,
                                                       .claims = staging->claims,
                                                       .sender = "an input"},
                                 copy_ended, file);
    receiver_copy(file->copy, &(struct shipment){.path = file->far});
}

struct staging *staging_create(struct manager *manager)
{
    struct staging *staging = xcalloc(1, sizeof *staging);
    struct job_file *list = job_files_list(manager->plan, manager->start.submission->subjobs,
                                           manager->site, &staging->count);

    staging->manager = manager;
    /* Far enough back that no write by the job gets the same time, however coarse the clock. */
    staging->stamp = (time(NULL) - 2) & ~(time_t)1;
    staging->claims = claims_create("inputs", "give one another name");
    /* The job may work in the very folder that its inputs come from. */
    claims_spare_equal(staging->claims, results_inputs(manager->start.folder));
    staging->notes = json_array();
    staging->mpis = json_object();
    staging->files = xcalloc(staging->count, sizeof *staging->files);
    for (size_t i = 0; i < staging->count; i++) {
        staging->files[i] = (struct staged_file){.staging = staging, .job = list[i]};
        begin_file(&staging->files[i]);
    }
    free(list);
    staging->stage_in = stage_in_create(staging);
    staging->node_outputs = node_outputs_create(staging);
    staging->redirects = redirects_create(staging);
    return staging;
}

static void fetch_moving(void *context)
{
    stage_in_say_busy(((struct staging *)context)->stage_in);
}

static void fetch_ended(void *context, size_t index, const char *why)
{
    staging_settle(&((struct staging *)context)->files[index], why);
}

static void start_fetches(struct staging *staging)
{
    static const struct url_handlers handlers = {fetch_moving, fetch_ended};

    staging->fetches = urls_create(staging->manager->loop, &handlers, staging);
    for (size_t i = 0; i < staging->count; i++)
        if (!staging->files[i].settled && staging->files[i].job.far.place == PLACE_URL)
            urls_add(staging->fetches, i, staging->files[i].far, staging->files[i].held, URL_FETCH);
    staging_start_urls(staging, staging->fetches);
}

void staging_wake(void *staging)
{
    manager_wake(((struct staging *)staging)->manager);
}

/* Add to the inputs' snapshot whatever has our stamp in the wanted files. Repeat until it is true.
 */
static bool note_inputs(struct staging *staging, bool (*is_wanted)(const struct staged_file *))
{
    const char *folder = staging->manager->start.folder;
    struct words paths = {0};
    struct error err;

    for (size_t i = 0; !staging->scan && i < staging->count; i++)
        if (staging->files[i].held && is_wanted(&staging->files[i]))
            words_add(&paths, staging->files[i].held);
    if (paths.count)
        staging->scan = snapshot_scan_start(staging->manager->loop, results_inputs(folder), &paths,
                                            staging->stamp, staging_wake, staging);
    words_clear(&paths);
    if (staging->scan && !snapshot_scan_has_ended(staging->scan))
        return false;
    /* Without it a later process takes the inputs for results, which loses nothing. */
    if ((staging->scan || staging->earlier_scan) && results_save_baseline(folder, &err) < 0)
        monitor_log("job %s: %s", staging->manager->name.text, err.text);
    return true;
}

/* A folder that is not the job's own may hold what earlier jobs left. */
static bool note_earlier_files(struct staging *staging)
{
    const struct manager *manager = staging->manager;
    struct words paths = {0};

    for (size_t i = 0; !staging->earlier_scan && i < staging->count; i++) {
        const struct staged_file *file = &staging->files[i];
        if (file->job.role == FILE_OUTPUT && file->held
            && !site_subjobs_owns(manager->programs, file->held))
            words_add(&paths, file->held);
    }
    if (paths.count)
        staging->earlier_scan =
            snapshot_scan_start(manager->loop, results_earlier(manager->start.folder), &paths, 0,
                                staging_wake, staging);
    words_clear(&paths);
    return !staging->earlier_scan || snapshot_scan_has_ended(staging->earlier_scan);
}

static bool is_input(const struct staged_file *file)
{
    return file->job.role == FILE_INPUT;
}

bool staging_bring_in(struct staging *staging)
{
    if (staging->unsettled && !staging->fetches && !job_proxy_is_awaited(staging->manager->proxy))
        start_fetches(staging);
    if (staging->unsettled || !note_earlier_files(staging) || !note_inputs(staging, is_input))
        return false;
    staging->knows_inputs = true;
    staged_paths_mark(staging);
    return true;
}

void staging_check_in(struct staging *staging, json_t *ready)
{
    staged_paths_unmark(staging);
    node_outputs_begin(staging->node_outputs);
    if (staging->manager->start.submission->dry_run)
        json_object_set(ready, "mpis", staging->mpis);
}

static void stop_bringing_in(struct staging *staging)
{
    stage_in_destroy(staging->stage_in);
    urls_destroy(staging->fetches);
    staging->stage_in = NULL;
    staging->fetches = NULL;
    snapshot_scan_destroy(staging->scan);
    snapshot_scan_destroy(staging->earlier_scan);
    staging->scan = staging->earlier_scan = NULL;
    for (size_t i = 0; i < staging->count; i++) {
        receiver_destroy(staging->files[i].copy);
        staging->files[i].copy = NULL;
    }
    staged_paths_unmark(staging);
}

/* Inputs of a job that was stopped as they came; and outputs that nodes sent to a place of their
 * own, where the head had no inputs to compare them with. */
static bool may_hold_unknown_inputs(const struct staged_file *file)
{
    if (!file->staging->knows_inputs)
        return is_input(file);
    return file->job.role == FILE_OUTPUT && strcmp(file->held, file->path) != 0;
}

bool staging_wind_up(struct staging *staging)
{
    if (staging->stage_in) {
        stop_bringing_in(staging);
        redirects_flush(staging->redirects);
        node_outputs_end(staging->node_outputs);
    }
    if (!staging->stage_out && note_inputs(staging, may_hold_unknown_inputs))
        staging->stage_out = stage_out_create(staging);
    return staging->stage_out && stage_out_advance(staging->stage_out);
}

json_t *staging_conclude(struct staging *staging)
{
    json_t *results = stage_out_conclude(staging->stage_out);

    return json_pack("{sO so*}", "notes", staging->notes, "results", results);
}

void staging_review(struct staging *staging)
{
    if (staging)
        node_outputs_review(staging->node_outputs);
}

json_t *staging_describe(const struct staging *staging, size_t subjob, bool has_first_rank)
{
    json_t *files = json_array();

    for (size_t i = 0; i < staging->count; i++) {
        const struct staged_file *file = &staging->files[i];
        if (file->job.subjob == subjob && file->path
            && (has_first_rank || file->job.role != FILE_STDIN))
            json_array_append_new(files, json_pack("{sI si so so}", "index", (json_int_t)i, "role",
                                                   file->job.role, "path", json_bytes(file->path),
                                                   "marker", json_bytes(file->marker)));
    }
    return files;
}

time_t staging_stamp(const struct staging *staging)
{
    return staging->stamp;
}

void staging_hear_node(struct staging *staging, size_t node, const json_t *message)
{
    struct error note;

    if (event_is(message, NODE_READY)) {
        json_object_update(staging->mpis, json_object_get(message, "mpis"));
        node_outputs_expect(staging->node_outputs, node, json_object_get(message, "outputs"));
    } else if (event_is(message, NODE_NOTE)) {
        error_format(&note, "node %s: %s", nodes_name(staging->manager->nodes, node),
                     json_get_string(message, "message"));
        json_array_append_new(staging->notes, json_text(note.text));
    }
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

    if (index >= staging->count || !staging->files[index].held) {
        rest_refuse(request->stream, 404, "the job has no such file");
        return;
    }
    rest_accept(request->stream);
    courier_send(request->stream, &(struct shipment){.path = staging->files[index].held});
}

static void send_library(void *context, const struct rest_request *request)
{
    const struct staging *staging = context;

    if (staging->stage_in)
        stage_in_send_library(staging->stage_in, request->stream, request->body);
    else
        rest_refuse(request->stream, 410, "the job has ended");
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
        {0},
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
    for (size_t i = 0; i < staging->count; i++) {
        free(staging->files[i].far);
        free(staging->files[i].path);
        free(staging->files[i].held);
    }
    claims_destroy(staging->claims);
    json_decref(staging->notes);
    json_decref(staging->mpis);
    free(staging->files);
    free(staging);
}
