#include "gram/manager/api.h"

#include "common/json.h"
#include "common/memory.h"
#include "common/rest.h"
#include "gass/spool.h"
#include "gram/local_results.h"
#include "gram/manager/job_proxy.h"
#include "gram/manager/nodes/nodes.h"
#include "gram/manager/nodes/stdin_relay.h"
#include "gram/manager/staging/staging.h"
#include "gram/manager/workdir.h"
#include "gram/results.h"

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
    struct manager *manager = context;
    json_t *status = json_copy(manager->start.record);

    json_object_set_new(status, "site", json_text(manager_site_name(manager)));
    if (!manager->start.revival)
        json_object_set_new(status, "delegation", json_text(job_proxy_request(manager->proxy)));
    rest_answer(request->stream, 200, status);
}

static void cancel_job(void *context, const struct rest_request *request)
{
    struct manager *manager = context;

    if (!job_state_is_over(manager->state))
        manager_fail(manager, REASON_CANCELLED, EXIT_BY_SIGNAL + SIGTERM, "the job was cancelled");
    show_job(context, request);
}

/* A new link means a new connection, so whatever the old one was reading has no reader. */
static void open_link(void *context, const struct rest_request *request)
{
    struct manager *manager = context;

    spool_drop_readers(manager->output);
    rest_accept(request->stream);
    link_replace_streams(overlay_link(manager->overlay, PLAN_LAUNCHER(manager->plan)),
                         request->stream);
}

static void send_output(void *context, const struct rest_request *request)
{
    spool_serve(((struct manager *)context)->output, request->stream);
}

static void receive_stdin(void *context, const struct rest_request *request)
{
    stdin_relay_set_source(((struct manager *)context)->input, request->stream,
                           rest_query_number(request->stream, "offset"));
}

static void receive_proxy(void *context, const struct rest_request *request)
{
    struct manager *manager = context;
    const char *chain = json_get_string(request->body, "chain");
    struct error err;

    if (job_proxy_accept(manager->proxy, chain ? chain : "", &err) < 0)
        rest_refuse(request->stream, 400, "%s", err.text);
    else
        rest_answer(request->stream, 200, json_object());
}

/* What follows `prefix` in `path`, or NULL if that does not start so. */
static const char *below(const char *path, const char *prefix)
{
    return path && strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

static void serve_results(const struct manager *manager, struct channel *stream, const char *path)
{
    const char *folder = manager->start.folder, *rest = below(path, "/");
    char *position = manager->start.revival && rest ? xstrndup(rest, strcspn(rest, "?")) : NULL;
    struct error err;

    if (strcmp(http_method(stream), "DELETE") == 0)
        local_results_forget(folder);
    if (position && local_results_check(folder, position, &err) < 0)
        rest_refuse(stream, 404, "%s", err.text);
    else
        results_serve(folder, stream, path);
    free(position);
}

void api_serve_owner(struct manager *manager, struct channel *stream)
{
    /* A revived manager serves all but the first few. */
    enum { ROUTES_TO_RUN = 2 };
    static const struct rest_route routes[] = {
        {"PUT", "/stdin", false, receive_stdin},
        {"PUT", "/proxy", true, receive_proxy},
        [ROUTES_TO_RUN] = {"GET", "", false, show_job},
        {"DELETE", "", false, cancel_job},
        {"POST", "/link", false, open_link},
        {"GET", "/output", false, send_output},
        {"POST", "/fetch", true, workdir_send},
        {0},
    };
    const char *name = manager->name.text;
    const char *path = below(below(http_path(stream), "/v1/jobs/"), name);

    if (!path)
        rest_refuse(stream, 404, "this connection serves only the job %s", name);
    else if (below(path, "/inputs"))
        staging_serve_owner(manager->staging, stream, below(path, "/inputs"));
    else if (below(path, "/results"))
        serve_results(manager, stream, below(path, "/results"));
    else
        rest_dispatch(stream, path, manager->start.revival ? routes + ROUTES_TO_RUN : routes,
                      manager);
}

static void open_control(void *context, const struct rest_request *request)
{
    nodes_connect_control(((struct manager *)context)->nodes, index_in(request), request->stream);
}

static void receive_output(void *context, const struct rest_request *request)
{
    nodes_connect_output(((struct manager *)context)->nodes, index_in(request), request->stream);
}

static void send_stdin(void *context, const struct rest_request *request)
{
    stdin_relay_set_sink(((struct manager *)context)->input, request->stream);
}

void api_serve_helper(struct manager *manager, struct channel *stream)
{
    static const struct rest_route routes[] = {
        {"POST", "/nodes/*/control", false, open_control},
        {"POST", "/nodes/*/output", false, receive_output},
        {"GET", "/stdin", false, send_stdin},
        {0},
    };
    const char *path = http_path(stream);

    if (below(path, "/files"))
        staging_serve_helper(manager->staging, stream, below(path, "/files"));
    else
        rest_dispatch(stream, path, routes, manager);
}
