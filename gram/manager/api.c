#include "gram/manager/api.h"

#include "common/io/rest.h"
#include "common/util/file.h"
#include "common/util/json.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "gass/transfer/file_stream.h"
#include "gram/spool/local_results.h"
#include "gram/spool/results.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static size_t index_in(const struct rest_request *request)
{
    char *end;
    size_t index = strtoul(request->part, &end, 10);

    return end == request->part || *end ? SIZE_MAX : index;
}

static void show_job(void *context, const struct rest_request *request)
{
    const struct api *api = context;
    struct site_job *job = api->job;
    json_t *status = json_copy(job->start.record);

    json_object_set_new(status, "site", json_text(site_job_site_name(job)));
    if (!job->start.recovery)
        json_object_set_new(status, "delegation", json_text(job_proxy_request(api->proxy)));
    rest_answer(request->stream, 200, status);
}

static void cancel_job(void *context, const struct rest_request *request)
{
    const struct api *api = context;
    struct site_job *job = api->job;

    if (!job_state_is_over(job->state))
        site_job_fail(job, REASON_CANCELLED, EXIT_BY_SIGNAL + SIGTERM, "the job was cancelled");
    show_job(context, request);
}

/* The gateway keeps the link itself. A new one means that the launcher has reconnected, so its old
 * readers of the output are dead. */
static void note_link(void *context, const struct rest_request *request)
{
    spool_drop_readers(((struct api *)context)->output);
    rest_answer(request->stream, 200, json_object());
}

static void send_output(void *context, const struct rest_request *request)
{
    spool_serve(((struct api *)context)->output, request->stream);
}

static void receive_stdin(void *context, const struct rest_request *request)
{
    stdin_relay_set_source(((struct api *)context)->input, request->stream,
                           rest_query_number(request->stream, "offset"));
}

static void receive_proxy(void *context, const struct rest_request *request)
{
    const struct api *api = context;
    struct site_job *job = api->job;
    const char *chain = json_get_string(request->body, "chain");
    struct error err;

    if (job_proxy_accept(api->proxy, chain ? chain : "", &err) < 0) {
        rest_refuse(request->stream, 400, "%s", err.text);
        return;
    }
    if (job->ranking)
        nodes_renew_proxy(api->nodes, job_proxy_text(api->proxy));
    site_job_wake(job);
    rest_answer(request->stream, 200, json_object());
}

/* POST /fetch?subjob=K&fingerprint=F&offset=N, whose body has a "path" within that sub-job's
 * directory, which with "is_pattern" may have wildcards. The answer is as
 * gass/transfer/file_stream.h sends it. */
static void send_workdir(void *context, const struct rest_request *request)
{
    const struct api *api = context;
    struct site_job *job = api->job;
    struct channel *stream = request->stream;
    size_t subjob = rest_query_number(stream, "subjob");
    const struct event_ready *ready = job->state->sites[job->site].ready;
    char *folder = ready ? json_get_bytes_at(ready->workdirs, subjob) : nullptr;
    char *name = json_get_bytes(request->body, "path");
    if (!folder) {
        rest_refuse(stream, 404, "sub-job %zu has no working directory here", subjob);
    } else if (!name || !path_stays_inside(name)) {
        rest_refuse(stream, 400, "give a \"path\" within the working directory");
    } else {
        json_t *filter = nullptr;
        char *path =
            results_locate(folder, name, json_get_flag(request->body, "is_pattern"), &filter);
        rest_accept(stream);
        file_stream_send(stream, &(struct shipment){
                                     .path = path,
                                     .baseline.inputs = results_inputs(job->start.folder),
                                     .baseline.filter = filter,
                                     .from = {rest_query_number(stream, "fingerprint"),
                                              rest_query_number(stream, "offset")},
                                 });
        json_decref(filter);
        free(path);
    }
    free(name);
    free(folder);
}

/* What follows `prefix` in `path`, or nullptr if that does not start so. */
static const char *below(const char *path, const char *prefix)
{
    return path ? text_after(path, prefix) : nullptr;
}

static void serve_results(const struct site_job *job, struct channel *stream, const char *path)
{
    const char *folder = job->start.folder, *rest = below(path, "/");
    char *position = job->start.recovery && rest ? xstrndup(rest, strcspn(rest, "?")) : nullptr;
    struct error err;

    if (strcmp(http_method(stream), "DELETE") == 0)
        local_results_forget(folder);
    if (position && local_results_check(folder, position, &err) < 0)
        rest_refuse(stream, 404, "%s", err.text);
    else
        results_serve(folder, stream, path);
    free(position);
}

void api_serve_owner(struct api *api, struct channel *stream)
{
    /* A recovered manager skips the first ROUTES_TO_RUN routes, which need a live job. */
    enum { ROUTES_TO_RUN = 2 };
    static const struct rest_route routes[] = {
        {"PUT", "/stdin", false, receive_stdin},
        {"PUT", "/proxy", true, receive_proxy},
        [ROUTES_TO_RUN] = {"GET", "", false, show_job},
        {"DELETE", "", false, cancel_job},
        {"POST", "/link", false, note_link},
        {"GET", "/output", false, send_output},
        {"POST", "/fetch", true, send_workdir},
        {},
    };
    const char *name = api->job->name.text;
    const char *path = below(below(http_path(stream), GATEWAY_OWNER_PATH), name);

    if (!path)
        rest_refuse(stream, 404, "this connection serves only the job %s", name);
    else if (below(path, "/inputs"))
        staging_serve_owner(api->staging, stream, below(path, "/inputs"));
    else if (below(path, "/results"))
        serve_results(api->job, stream, below(path, "/results"));
    else
        rest_dispatch(stream, path, api->job->start.recovery ? routes + ROUTES_TO_RUN : routes,
                      api);
}

static void open_control(void *context, const struct rest_request *request)
{
    nodes_connect_control(((struct api *)context)->nodes, index_in(request), request->stream);
}

static void receive_output(void *context, const struct rest_request *request)
{
    nodes_connect_output(((struct api *)context)->nodes, index_in(request), request->stream);
}

static void open_holder(void *context, const struct rest_request *request)
{
    nodes_connect_holder(((struct api *)context)->nodes, index_in(request), request->stream);
}

static void send_stdin(void *context, const struct rest_request *request)
{
    stdin_relay_set_sink(((struct api *)context)->input, request->stream);
}

void api_serve_helper(struct api *api, struct channel *stream)
{
    static const struct rest_route routes[] = {
        {"POST", "/nodes/*/control", false, open_control},
        {"POST", "/nodes/*/output", false, receive_output},
        {"POST", "/holder/*", false, open_holder},
        {"GET", "/stdin", false, send_stdin},
        {},
    };
    const char *path = http_path(stream);

    if (below(path, "/files"))
        staging_serve_helper(api->staging, stream, below(path, "/files"));
    else
        rest_dispatch(stream, path, routes, api);
}
