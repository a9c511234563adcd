#include "gram/root/monitor_server.h"

#include "common/io/local_socket.h"
#include "common/util/log.h"
#include "common/util/memory.h"
#include "common/util/units.h"
#include "gram/monitor_client.h"
#include "gram/root/history.h"
#include "gram/root/quota.h"
#include "gram/root/registry.h"
#include "gram/spool/drain.h"
#include "protocol/event.h"
#include "proxy/gridmap.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

/* How many lines a connection may add to the log. It gets as many again for each of its jobs. */
enum { LINE_ALLOWANCE = 20 };

struct monitored_job {
    char name[JOB_NAME_MAX];
    struct monitor_request registered, placed; /* the entry's texts are in these */
    struct quota_entry entry;
    bool ended;
    struct monitored_job *next;
};

struct monitor_server {
    struct monitor_server_start start;
    const struct agent_config *config;
    struct monitored_job *jobs;
    double admitted_at;
    unsigned long lines_left;
};

static void pass_line_on(struct monitor_server *server, const char *text)
{
    if (!server->lines_left)
        return;
    log_line("account %s: %s", server->start.account, text);
    if (!--server->lines_left)
        log_line("account %s: further lines of this connection are left out",
                 server->start.account);
}

/* Check the user again, since the proxy may expire or the mapping change while a connection
 * lasts. */
static int check_standing(const struct monitor_server *server, struct error *err)
{
    const struct gsi_user *user = server->start.user;
    char *account = nullptr;

    if (!user->may_act)
        return error_set(err,
                         "this proxy may not submit jobs; make a full one with gridproxy init");
    if (time(nullptr) > user->expiry)
        return error_set(err, "the proxy has expired since it connected; make a new one");
    if (time_monotonic() < server->admitted_at + 1)
        return 0;
    bool is_mapped = gridmap_lookup(server->config->gridmap, user->subject, &account, err) > 0
                     && (!server->config->mapped || strcmp(account, server->start.account) == 0);
    free(account);
    return is_mapped ? 0 : error_set(err, "the site has changed your account; connect again");
}

/* Returns the job's socket, or -1 with `refusal` set. */
static int admit(const struct monitor_server *server, const struct monitored_job *job,
                 struct monitor_refusal *refusal)
{
    const char *registry = server->start.agent->registry;

    refusal->status = 403;
    if (check_standing(server, &refusal->why) < 0)
        return -1;
    refusal->status = 503;
    if (drain_check(server->config, &refusal->why) < 0)
        return -1;
    int listening = registry_add(registry, job->name, &refusal->why);
    if (listening < 0 || quota_add(server->config, &job->entry, &refusal->why) == 0)
        return listening;
    refusal->status = 429;
    close(listening);
    registry_remove(registry, job->name);
    return -1;
}

static void register_job(struct monitor_server *server, const struct monitor_request *request)
{
    struct monitored_job *job = xcalloc(1, sizeof *job);
    struct monitor_refusal refusal = {};

    memcpy(job->name, request->job, sizeof job->name);
    job->registered = *request;
    const char *program = job->registered.text;
    size_t length = strlen(program);
    job->entry =
        (struct quota_entry){.program = program,
                             .name = length + 1 < sizeof request->text ? program + length + 1 : "",
                             .nodes = job->placed.text,
                             .account = server->start.account,
                             .job = job->name,
                             .subject = server->start.user->subject,
                             .ranks = request->number ? request->number : 1,
                             .submitted = time_now()};
    int listening = admit(server, job, &refusal);
    local_socket_send(server->start.requests, &refusal, sizeof refusal, listening);
    if (listening < 0) {
        free(job);
        return;
    }
    close(listening);
    LL_PREPEND(server->jobs, job);
    server->lines_left += LINE_ALLOWANCE;
    log_line("job %s submitted: account %s, ranks %u, subject \"%s\"", job->name,
             job->entry.account, job->entry.ranks, job->entry.subject);
}

static void note_nodes(const struct monitor_server *server, struct monitored_job *job,
                       const struct monitor_request *request)
{
    if (job->ended)
        return;
    job->placed = *request;
    job->entry.node_count = request->number;
    quota_update(server->config, &job->entry);
}

static void note_start(const struct monitor_server *server, struct monitored_job *job)
{
    if (job->ended || job->entry.running)
        return;
    job->entry.running = true;
    quota_update(server->config, &job->entry);
    log_line("job %s started: account %s", job->name, job->entry.account);
}

static void note_end(const struct monitor_server *server, struct monitored_job *job,
                     uint32_t status, const char *why)
{
    if (job->ended)
        return;
    job->ended = true;
    history_add(server->config, &job->entry, status);
    quota_remove(server->config, &job->entry);
    log_line("job %s ended: account %s, seconds %.3f, status %u%s%s", job->name, job->entry.account,
             time_now() - job->entry.submitted, status, *why ? ": " : "", why);
}

static void forget_job(struct monitor_server *server, struct monitored_job *job)
{
    note_end(server, job, EXIT_GRIDRUN, "its manager is gone");
    registry_remove(server->start.agent->registry, job->name);
    LL_DELETE(server->jobs, job);
    free(job);
}

static void serve(struct monitor_server *server, struct monitor_request *request)
{
    struct monitored_job *job;

    request->job[sizeof request->job - 1] = '\0';
    request->text[sizeof request->text - 1] = '\0';
    LL_FOREACH (server->jobs, job)
        if (strcmp(job->name, request->job) == 0)
            break;
    if (request->verb == MONITOR_REGISTER)
        register_job(server, request);
    else if (request->verb == MONITOR_LOG)
        pass_line_on(server, request->text);
    else if (job && request->verb == MONITOR_PLACED)
        note_nodes(server, job, request);
    else if (job && request->verb == MONITOR_STARTED)
        note_start(server, job);
    else if (job && request->verb == MONITOR_ENDED)
        note_end(server, job, request->number, request->text);
    else if (job && request->verb == MONITOR_UNREGISTER)
        forget_job(server, job);
}

void monitor_server_run(const struct monitor_server_start *start)
{
    struct monitor_server server = {*start, start->agent->config, nullptr, time_monotonic(),
                                    LINE_ALLOWANCE};
    struct pollfd watched[] = {{.fd = start->requests, .events = POLLIN}, {.fd = start->preauth}};
    struct monitor_request request;

    for (;;) {
        if (poll(watched, COUNT_OF(watched), -1) < 0)
            continue;
        if (watched[1].revents) {
            close(start->connection_slot);
            watched[1].fd = -1;
        }
        if (!watched[0].revents)
            continue;
        if (local_socket_receive(start->requests, &request, sizeof request, nullptr)
            != sizeof request)
            break;
        serve(&server, &request);
    }
    while (server.jobs)
        forget_job(&server, server.jobs);
}
