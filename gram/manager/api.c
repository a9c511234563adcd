#include "gram/manager/api.h"

#include "common/json.h"
#include "common/rest.h"
#include "gass/spool.h"
#include "gram/manager/input.h"
#include "gram/manager/job_proxy.h"
#include "gram/manager/nodes.h"
#include "gram/manager/staging.h"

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

    json_object_set_new(status, "site", json_text(manager->config->name));
    if (!manager->start.revival) {
        json_object_set_new(status, "missing", staging_list_missing(manager->staging));
        json_object_set_new(status, "delegation", json_text(job_proxy_request(manager->proxy)));
    }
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
    struct manager *manager = context;
    uint64_t offset = rest_query_number(request->stream, "offset");

    if (offset < spool_start(manager->output) || offset > spool_size(manager->output)) {
        rest_refuse(request->stream, 416, "the site has the output from byte %ju to byte %ju",
                    (uintmax_t)spool_start(manager->output),
                    (uintmax_t)spool_size(manager->output));
        return;
    }
    rest_accept(request->stream);
    spool_add_reader(manager->output, request->stream, offset);
}

static void receive_stdin(void *context, const struct rest_request *request)
{
    input_set_source(((struct manager *)context)->input, request->stream,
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

static void receive_file(void *context, const struct rest_request *request)
{
    staging_receive(((struct manager *)context)->staging, index_in(request), request->stream);
}

void api_serve_owner(struct manager *manager, struct channel *stream)
{
    static const char prefix[] = "/v1/jobs/";
    /* A revived manager serves all but the first few. */
    enum { ROUTES_TO_RUN = 3 };
    static const struct rest_route routes[] = {
        {"PUT", "/stdin", false, receive_stdin},  {"PUT", "/proxy", true, receive_proxy},
        {"PUT", "/files/*", false, receive_file}, [ROUTES_TO_RUN] = {"GET", "", false, show_job},
        {"DELETE", "", false, cancel_job},        {"POST", "/link", false, open_link},
        {"GET", "/output", false, send_output},   {0},
    };
    const char *path = http_path(stream), *name = manager->name.text;

    if (strncmp(path, prefix, strlen(prefix)) == 0
        && strncmp(path + strlen(prefix), name, strlen(name)) == 0)
        rest_dispatch(stream, path + strlen(prefix) + strlen(name),
                      manager->start.revival ? routes + ROUTES_TO_RUN : routes, manager);
    else
        rest_refuse(stream, 404, "this connection serves only the job %s", name);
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
    input_set_sink(((struct manager *)context)->input, request->stream);
}

static void send_file(void *context, const struct rest_request *request)
{
    staging_send(((struct manager *)context)->staging, index_in(request), request->stream);
}

void api_serve_helper(struct manager *manager, struct channel *stream)
{
    static const struct rest_route routes[] = {
        {"POST", "/nodes/*/control", false, open_control},
        {"POST", "/nodes/*/output", false, receive_output},
        {"GET", "/stdin", false, send_stdin},
        {"GET", "/files/*", false, send_file},
        {0},
    };

    rest_dispatch(stream, http_path(stream), routes, manager);
}
