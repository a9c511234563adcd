#include "gram/spool/results.h"

#include "common/io/rest.h"
#include "common/io/worker_thread.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "gass/cleanup_plan.h"
#include "gass/transfer/file_stream.h"
#include "gram/spool/site_record.h"
#include "rsl/location.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The list of results is cached, since reading it for each of many files would take quadratic time.
 * One cache is enough, since a process serves one job. */
static json_t *known_list;
static struct snapshot *inputs, *earlier, *delivered;
static struct worker_thread *remover; /* of a discarded folder */

/* Takes the reference. */
static int write_list(const char *folder, json_t *list, struct error *err)
{
    char *path = path_join(folder, RECORD_RESULTS_FILE);
    int result = json_write_file(path, list, S_IRUSR | S_IWUSR, err);

    json_decref(list);
    json_decref(known_list);
    known_list = nullptr;
    free(path);
    return result;
}

static json_t *read_list(const char *folder, struct error *err)
{
    char *path = path_join(folder, RECORD_RESULTS_FILE);

    if (!known_list) {
        file_refresh(path);
        known_list = json_read_file(path, err);
    }
    free(path);
    return json_incref(known_list);
}

int results_record(const char *folder, json_t *paths, json_t *filters, json_t *plan,
                   struct error *err)
{
    return write_list(
        folder, json_pack("{sO sO sO*}", "paths", paths, "filters", filters, "tidy", plan), err);
}

struct snapshot *results_load_inputs(const char *folder)
{
    char *path = path_join(folder, RECORD_INPUTS_FILE);
    char *list_path = path_join(folder, RECORD_RESULTS_FILE);
    struct snapshot *loaded = snapshot_load(path);
    struct error ignored;

    file_refresh(list_path);
    json_t *list = json_read_file(list_path, &ignored);
    cleanup_plan_recall_inputs(json_object_get(list, "tidy"), loaded);
    json_decref(list);
    free(list_path);
    free(path);
    return loaded;
}

struct snapshot *results_inputs(const char *folder)
{
    if (!inputs)
        inputs = results_load_inputs(folder);
    return inputs;
}

struct snapshot *results_delivered(void)
{
    if (!delivered)
        delivered = snapshot_create();
    return delivered;
}

struct snapshot *results_earlier(const char *folder)
{
    char *path = path_join(folder, RECORD_EARLIER_FILE);

    if (!earlier)
        earlier = snapshot_load(path);
    free(path);
    return earlier;
}

static int save(const struct snapshot *snapshot, const char *folder, const char *name,
                struct error *err)
{
    char *path = path_join(folder, name);
    int result = snapshot ? snapshot_append(snapshot, path, err) : 0;

    free(path);
    return result;
}

int results_save_baseline(const char *folder, struct error *err)
{
    if (save(inputs, folder, RECORD_INPUTS_FILE, err) < 0)
        return -1;
    return save(earlier, folder, RECORD_EARLIER_FILE, err);
}

/* Orders for tidy_and_report(). */
static json_t *order_tidying(const char *folder, const json_t *plan)
{
    snapshot_add_all(results_delivered(), results_inputs(folder));
    return json_pack("{so* so}", "plan", json_deep_copy(plan), "copied",
                     snapshot_to_json(results_delivered()));
}

/* Returns the "notes" for the user, and any folder that was "discarded". */
static json_t *tidy_and_report(const json_t *orders)
{
    const json_t *plan = json_object_get(orders, "plan");
    struct snapshot *copied = snapshot_from_json(json_object_get(orders, "copied"));
    char *folder = json_get_bytes(plan, "folder");
    json_t *notes = json_array();
    char *discarded = cleanup_plan_discard(plan, copied);
    struct error note;

    if (plan && cleanup_plan_carry_out(plan, copied)) {
        const char *name = basename(folder), *last_dot = strrchr(name, '.'); /* a plan_name */
        bool has_attempt = last_dot != strchr(name, '.');
        error_format(&note, "the job left files in %s; \"gridfetch %.*s%s%s\" brings them home",
                     folder, (int)strcspn(name, "."), name, has_attempt ? " --attempt " : "",
                     has_attempt ? last_dot + 1 : "");
        json_array_append_new(notes, json_text(note.text));
    }
    snapshot_release(copied);
    json_t *outcome = json_pack("{so so*}", "notes", notes, "discarded",
                                discarded ? json_bytes(discarded) : nullptr);
    free(discarded);
    free(folder);
    return outcome;
}

static json_t *remove_discarded(const json_t *name)
{
    char *path = json_bytes_value(name);

    file_remove_tree(path);
    free(path);
    return json_null();
}

static void note_removed(void *)
{
    worker_thread_destroy(remover);
    remover = nullptr;
}

static void finish_tidying(struct event_base *loop, const json_t *outcome)
{
    const json_t *discarded = json_object_get(outcome, "discarded");

    if (discarded && !remover)
        remover = worker_thread_start(loop, remove_discarded, json_deep_copy(discarded),
                                      note_removed, nullptr);
}

bool results_are_being_removed(void)
{
    return remover;
}

void results_tidy(struct event_base *loop, const char *folder, const json_t *plan,
                  struct strv *notes)
{
    json_t *orders = order_tidying(folder, plan), *outcome = tidy_and_report(orders);

    json_strv_value(json_object_get(outcome, "notes"), notes);
    finish_tidying(loop, outcome);
    json_decref(outcome);
    json_decref(orders);
}

static void send_result(void *context, const struct rest_request *request)
{
    struct channel *stream = request->stream;
    struct error err = {"the job has no such result"};
    json_t *list = read_list(context, &err);
    char *path = json_get_bytes(json_object_get(list, "paths"), request->part);

    if (json_get_flag(list, "fetched")) {
        rest_refuse(stream, 409, "the job's results were fetched before");
    } else if (!path) {
        rest_refuse(stream, 404, "%s", err.text);
    } else {
        rest_accept(stream);
        file_stream_send(
            stream,
            &(struct shipment){
                .path = path,
                .baseline.inputs = results_inputs(context),
                .baseline.earlier =
                    rest_query_number(stream, "dates") ? results_earlier(context) : nullptr,
                .baseline.omits_inputs = rest_query_number(stream, "omit_inputs"),
                .baseline.filter = json_object_get(json_object_get(list, "filters"), request->part),
                .sent = results_delivered(),
                .from = {rest_query_number(stream, "fingerprint"),
                         rest_query_number(stream, "offset")},
            });
    }
    json_decref(list);
    free(path);
}

struct release {
    struct channel *stream;
    struct worker_thread *tidying;
};

static void answer_release(void *context)
{
    struct release *release = context;
    const json_t *outcome = worker_thread_result(release->tidying);

    finish_tidying(release->stream->loop, outcome);
    rest_answer(release->stream, 200,
                json_pack("{sO}", "notes", json_object_get(outcome, "notes")));
    worker_thread_destroy(release->tidying);
    free(release);
}

/* Mark the results as fetched before removing any, so that a launcher never takes a half-removed
 * folder for the result. */
static void release_results(void *context, const struct rest_request *request)
{
    struct error err;
    json_t *list = read_list(context, &err);
    json_t *orders = list ? order_tidying(context, json_object_get(list, "tidy")) : nullptr;

    json_decref(list);
    if (!orders || write_list(context, json_pack("{sb}", "fetched", true), &err) < 0) {
        rest_answer(request->stream, 200, json_pack("{s[o]}", "notes", json_text(err.text)));
        json_decref(orders);
        return;
    }
    struct release *release = xcalloc(1, sizeof *release);
    release->stream = request->stream;
    release->tidying = worker_thread_start(request->stream->loop, tidy_and_report, orders,
                                           answer_release, release);
}

char *results_locate(const char *workdir, const char *name, bool is_pattern, json_t **filter)
{
    char *folder = nullptr, *match = is_pattern ? location_split_match(name, &folder) : nullptr;
    char *path = path_join(workdir, match ? folder : name);

    if (match)
        *filter = json_pack("{so}", "match", json_bytes(match));
    free(match);
    free(folder);
    return path;
}

void results_serve(const char *folder, struct channel *stream, const char *path)
{
    static const struct rest_route routes[] = {
        {"GET", "/*", false, send_result},
        {"DELETE", "", false, release_results},
        {},
    };

    rest_dispatch(stream, path, routes, (char *)folder);
}
