#include "gram/session/session.h"

#include "common/io/rest.h"
#include "common/io/socket_channel.h"
#include "common/util/json.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "gram/monitor_client.h"
#include "gram/session/jobs.h"
#include "gram/session/plain_job.h"
#include "gram/session/plain_output.h"
#include "gram/session/stdio_login.h"
#include "gram/session/submit.h"
#include "gram/spool/drain.h"
#include "gram/spool/job_removal.h"
#include "protocol/event.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { EARLY_MAX = 128 };
static const char jobs_prefix[] = "/v1/jobs/";

struct session {
    struct event_base *loop;
    struct login *login;
    struct http *client;
    struct jobs *jobs;
    /* The launcher opens a job's streams together with its submission, to save a round trip. */
    struct channel *early[EARLY_MAX];
    size_t early_count;
    bool has_submitted;
};

static void describe_site(void *context, const struct rest_request *request)
{
    const struct login *login = ((struct session *)context)->login;
    json_t *services = json_array();
    struct error why;
    const char *drained = drain_check(login->config, &why) < 0 ? why.text : nullptr;

    for (size_t i = 0; i < login->config->service_count; i++)
        json_array_append_new(services, json_text(login->config->services[i].name));
    rest_answer(request->stream, 200,
                json_pack("{so ss si ss so so so so}", "name", json_text(login->config->name),
                          "version", PACKAGE_VERSION, "protocol", PROTOCOL_VERSION, "time",
                          time_format(time_now()).text, "subject", json_text(login->subject),
                          "account", json_text(getenv("LOGNAME")), "services", services, "drained",
                          json_text(drained)));
}

static void list_jobs(void *context, const struct rest_request *request)
{
    rest_answer(request->stream, 200,
                json_pack("{so}", "jobs", jobs_list(((struct session *)context)->jobs)));
}

static void send_stdout(void *context, const struct rest_request *request)
{
    plain_output_serve(((struct session *)context)->login, request->stream, request->part,
                       OUTPUT_STDOUT);
}

static void send_stderr(void *context, const struct rest_request *request)
{
    plain_output_serve(((struct session *)context)->login, request->stream, request->part,
                       OUTPUT_STDERR);
}

static void remove_job(void *context, const struct rest_request *request)
{
    job_removal_serve(((struct session *)context)->login, request);
}

static void empty_cache(void *context, const struct rest_request *request)
{
    job_removal_serve_cache(((struct session *)context)->login, request->stream);
}

static void serve_job_request(struct session *session, struct channel *stream)
{
    static const struct rest_route plain_routes[] = {
        {"GET", "*/stdout", false, send_stdout},
        {"GET", "*/stderr", false, send_stderr},
        {"POST", "*/remove", true, remove_job},
        {},
    };
    const char *path = http_path(stream) + strlen(jobs_prefix);

    if (rest_has_route(stream, path, plain_routes))
        rest_dispatch(stream, path, plain_routes, session);
    else
        jobs_serve(session->jobs, stream, path);
}

static void refuse(const struct session *session, struct channel *stream, int status,
                   const char *why)
{
    monitor_log("refused %s %.80s: %s", http_method(stream), http_path(stream), why);
    rest_answer(stream, status,
                json_pack("{so so}", "error", json_text(why), "site",
                          json_text(session->login->config->name)));
}

static void submit(void *context, const struct rest_request *request)
{
    struct session *session = context;
    struct plan_name name;
    struct error err;
    json_t *submission = plain_job_is(request->body) ? plain_job_to_submission(request->body, &err)
                                                     : json_incref(request->body);
    int status = submission ? submit_job(session->login, submission, &name, &err) : 400;

    if (status == 0)
        jobs_answer_submission(session->jobs, request->stream, name.text);
    else
        refuse(session, request->stream, status, err.text);
    json_decref(submission);
    session->has_submitted = true;
    for (size_t i = 0; i < session->early_count; i++)
        serve_job_request(session, session->early[i]);
    session->early_count = 0;
}

static void serve_request(void *context, struct channel *stream)
{
    static const struct rest_route routes[] = {
        {"GET", "/v1/site", false, describe_site},
        {"GET", "/v1/jobs", false, list_jobs},
        {"POST", "/v1/jobs", true, submit},
        {"DELETE", "/v1/cache", false, empty_cache},
        {},
    };
    static const struct rest_route link[] = {{"POST", "/v1/jobs/*/link", false, nullptr}, {}};
    struct session *session = context;
    const char *path = http_path(stream);

    if (rest_has_route(stream, path, link))
        http_exempt_stream(stream);
    if (!session->login->may_act && strcmp(path, "/v1/site") != 0)
        refuse(session, stream, 403,
               "a limited, independent or restricted proxy cannot use jobs; make a full one "
               "with gridproxy init");
    else if (!text_after(path, jobs_prefix))
        rest_dispatch(stream, path, routes, session);
    else if (!session->has_submitted && session->early_count < COUNT_OF(session->early)
             && rest_query_number(stream, "early"))
        session->early[session->early_count++] = stream;
    else
        serve_job_request(session, stream);
}

static void client_left(void *context, const char *)
{
    struct session *session = context;

    for (size_t i = 0; i < session->early_count; i++)
        channel_destroy(session->early[i]);
    http_destroy(session->client);
    /* What the client said last may still be on its way to a manager. */
    jobs_close_soon(session->jobs);
}

static void serve(struct login *login, int output)
{
    static const struct http_handlers handlers = {serve_request, client_left};
    struct session session = {.login = login, .loop = loop_create()};

    rest_limit_requests(login->config->max_request);
    signal(SIGCHLD, SIG_IGN); /* managers outlive us, and nobody waits for them */
    session.jobs = jobs_create(session.loop, login);
    session.client = http_open(socket_channel_open_pipes(session.loop, STDIN_FILENO, output),
                               &handlers, &session);
    /* Through an agent, a flood moves to a wide connection, which paces itself. */
    if (login->kind == SITE_SSH)
        http_pace(session.client);
    event_base_dispatch(session.loop);
    jobs_destroy(session.jobs);
    event_base_free(session.loop);
}

int session_run(void)
{
    struct error err;
    struct login *login = login_read(SESSION_SETTINGS_FD, &err);

    if (!login) {
        log_line("%s", err.text);
        monitor_log("%s", err.text);
        return EXIT_GRIDRUN;
    }
    close(SESSION_SETTINGS_FD);
    serve(login, STDIN_FILENO);
    login_destroy(login);
    return 0;
}

int session_run_stdio(const char *config_path)
{
    struct error err;
    struct login *login = stdio_login_open(config_path, &err);

    if (!login) {
        log_line("%s", err.text);
        return EXIT_GRIDRUN;
    }
    serve(login, STDOUT_FILENO);
    stdio_login_tidy(login);
    login_destroy(login);
    return 0;
}
